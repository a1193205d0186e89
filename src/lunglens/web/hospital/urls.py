"""The addresses under `hospital/`."""

from django.urls import path

from lunglens.web.hospital import views

app_name = "hospital"
urlpatterns = [
    path("", views.settings_page, name="settings"),
    path("silent/", views.set_silent, name="silent"),
    path("outbox/", views.outbox_page, name="outbox"),
    path("outbox/retry/", views.retry, name="retry"),
    path("cases/<int:pk>/", views.case_panel, name="case"),
    path("cases/<int:pk>/send/<int:destination>/", views.send_case, name="send"),
    path("cases/<int:pk>/vital-signs/", views.fetch_vital_signs, name="vital-signs"),
    path("<slug:kind>/new/", views.edit, name="add"),
    path("<slug:kind>/<int:pk>/", views.edit, name="edit"),
    path("<slug:kind>/<int:pk>/test/", views.try_out, name="test"),
    path("<slug:kind>/<int:pk>/remove/", views.remove, name="remove"),
]

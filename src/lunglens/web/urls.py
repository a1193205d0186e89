"""Every address of the workstation."""

from django.urls import include, path

from lunglens.web.extensions import EXTENSIONS

urlpatterns = [
    *(path(extension.prefix, include(extension.urls)) for extension in EXTENSIONS),
]

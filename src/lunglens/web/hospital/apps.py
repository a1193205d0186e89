"""The hospital link as a Django application."""

from contextlib import AbstractContextManager

from django.apps import AppConfig

from lunglens.web.extensions import EXTENSIONS, Extension, ServeOptions, reading_stored, report_issued


class HospitalConfig(AppConfig):
    name = "lunglens.web.hospital"

    def ready(self) -> None:
        from lunglens.web.hospital import outbox

        reading_stored.connect(outbox.on_reading)
        report_issued.connect(outbox.on_report)
        EXTENSIONS.append(
            Extension(
                urls="lunglens.web.hospital.urls",
                prefix="hospital/",
                admin_links=(("Hospital link", "hospital:settings"),),
                status_panel="hospital/status_panel.html",
                case_panel="hospital/case_panel.html",
                service=_service,
            )
        )


def _service(options: ServeOptions) -> AbstractContextManager[None]:
    from lunglens.web.hospital.service import running

    return running(options)

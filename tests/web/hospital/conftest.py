import pytest
from PIL import Image

from tests.exchange.conftest import fhir, pacs
from tests.exchange.support import as_bytes, dicom_reading, film_dataset

__all__ = ["fhir", "pacs"]


@pytest.fixture
def arrive(db):
    """Take a film in, and store a reading with chosen findings as a worker would."""
    from lunglens.web import intake, queue

    def arrive(source=None, probabilities=None, origin="dicom:PACS", **options):
        source = source or film_dataset()
        case = intake.accept(as_bytes(source), "film", origin).case
        reading = dicom_reading(source, {"pneumonia": 0.9} if probabilities is None else probabilities, **options)
        if reading.radiograph:
            Image.fromarray(reading.radiograph.pixels).save(case.preview, "JPEG")
        queue.finish(queue.claim(), reading, "")
        case.refresh_from_db()
        return case

    return arrive


@pytest.fixture
def add_pacs(db):
    from lunglens.exchange.kinds import KINDS
    from lunglens.web.hospital.models import Destination

    def add(orthanc=None, kind="store", **fields):
        """Without an Orthanc, it is a destination that the test never sends to."""
        where = (
            {"url": orthanc.dicomweb}
            if kind == "stow"
            else {"host": "127.0.0.1", "port": orthanc.port if orthanc else 1}
        )
        standard = {"name": "PACS", "kind": kind, "ae_title": "ORTHANC", "objects_sent": list(KINDS)}
        return Destination.objects.create(**standard | where | fields)

    return add


@pytest.fixture
def record(db, fhir):
    from lunglens.web.hospital.models import Destination

    return Destination.objects.create(name="Records", kind="fhir", url=fhir.url)


@pytest.fixture
def sign(make_user):
    from lunglens.web import reports

    clinician = make_user()

    def sign(case, action="sign"):
        case.refresh_from_db()
        if action == "retract":
            return reports.retract(case, clinician, "Wrong patient.")
        if action == "amend":
            reports.begin_amendment(case, clinician)
        return reports.sign(case, clinician, case.revision, "New history." if action == "amend" else "")

    sign.clinician = clinician
    return sign

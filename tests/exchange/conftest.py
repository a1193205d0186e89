import pytest

from benchmarks.orthanc import Orthanc
from tests.exchange.fhir_server import FhirServer, patient
from tests.exchange.support import need


@pytest.fixture
def pacs(tmp_path):
    need("Orthanc")
    with Orthanc(tmp_path / "orthanc") as orthanc:
        yield orthanc


@pytest.fixture
def fhir():
    """A health record that knows the patient of the test films."""
    with FhirServer() as server:
        server.resources.append(patient())
        yield server

import base64
from datetime import UTC, datetime

import pytest

from lunglens.exchange import fhir_bundle
from lunglens.exchange.ehr import Ehr
from lunglens.exchange.endpoint import Endpoint
from lunglens.exchange.errors import ExchangeError, UnreachableError
from lunglens.reporting import Signature, Status, report
from tests.exchange.fhir_server import resource_errors, schema_errors
from tests.exchange.support import dicom_reading, film_dataset
from tests.reading.synthetic import make_reading

SIGNATURE = Signature("Dr\u00a0Rao", datetime(2024, 3, 1, 12, tzinfo=UTC))


@pytest.fixture(scope="module")
def reading():
    return dicom_reading(film_dataset(), {"pneumonia": 0.91, "tuberculosis": 0.3}, ["left_upper"])


def resources(bundle, kind):
    return [entry["resource"] for entry in bundle["entry"] if entry["resource"]["resourceType"] == kind]


def test_the_bundle_validates_against_the_r4_schema(reading):
    bundle = fhir_bundle(reading, report(reading))
    assert schema_errors(bundle) == []
    bundle["entry"][0]["resource"]["status"] = "done"
    assert schema_errors(bundle)


def test_it_holds_a_preliminary_report_and_one_observation_for_each_finding(reading):
    bundle = fhir_bundle(reading, report(reading))
    assert {entry["resource"]["resourceType"] for entry in bundle["entry"]} == {
        "DiagnosticReport",
        "Observation",
        "Device",
    }
    (document,) = resources(bundle, "DiagnosticReport")
    assert (document["status"], document["subject"]["identifier"]["value"]) == ("preliminary", "MRN-1042")
    assert base64.b64decode(document["presentedForm"][0]["data"]).startswith(b"%PDF")
    by_code = {one["code"]["coding"][0]["code"]: one for one in resources(bundle, "Observation")}
    assert len(by_code) == len(document["result"]) == 5
    probability, site = by_code["233604007"]["component"]
    assert (probability["valueQuantity"]["value"], site["valueCodeableConcept"]["text"]) == (0.91, "left upper zone")
    assert by_code["154283005"]["interpretation"][0]["coding"][0]["code"] == "IND"
    assert "dataAbsentReason" in by_code["65553006"] and "valueCodeableConcept" not in by_code["65553006"]


@pytest.mark.parametrize("reason", ["not_chest", "truncated"])
def test_a_film_that_was_not_read_has_no_value(reason):
    unread = make_reading(reason=reason)
    bundle = fhir_bundle(unread, report(unread))
    assert [resource_errors(entry["resource"]) for entry in bundle["entry"]] == [[]] * 7
    assert "not a normal result" in resources(bundle, "DiagnosticReport")[0]["conclusion"]
    assert not any({"valueCodeableConcept", "component"} & set(one) for one in resources(bundle, "Observation"))


def test_a_retry_after_a_lost_answer_adds_nothing(reading, fhir):
    fhir.lose_answers = 1
    with Ehr(Endpoint(fhir.url)) as ehr:
        with pytest.raises(UnreachableError):
            ehr.send(fhir_bundle(reading, report(reading), patient="Patient/p1"))
        stored = len(fhir.resources)
        ehr.send(fhir_bundle(reading, report(reading), patient="Patient/p1"))
    assert len(fhir.resources) == stored == 8


def test_signing_amending_and_retracting_update_the_same_report(reading, fhir):
    with Ehr(Endpoint(fhir.url)) as ehr:
        for status, expected in zip(Status, ["preliminary", "final", "amended", "entered-in-error"], strict=True):
            signature = None if status is Status.PRELIMINARY else SIGNATURE
            ehr.send(fhir_bundle(reading, report(reading).revised(status=status, signature=signature), pdf=b"%PDF"))
            assert [one["status"] for one in fhir.all("DiagnosticReport") + fhir.all("Observation")] == [expected] * 6
    assert not any("valueCodeableConcept" in one for one in fhir.all("Observation"))


def test_the_conclusion_of_a_signed_report_is_the_clinicians_own(reading):
    signed = report(reading).revised(sections={"conclusion": "Old scar."}, status=Status.FINAL, signature=SIGNATURE)
    conclusion = resources(fhir_bundle(reading, signed, pdf=b"%PDF"), "DiagnosticReport")[0]["conclusion"]
    assert conclusion.startswith("Old scar.") and "pneumonia" not in conclusion


def test_a_finding_that_a_later_edition_lacks_is_withdrawn(reading):
    bundle = fhir_bundle(reading, report(reading), pdf=b"%PDF", withdrawn=["pneumonia", "bacterial"])
    assert [one["status"] for one in resources(bundle, "Observation")] == ["preliminary"] * 5 + ["entered-in-error"]


def test_a_refused_transaction_is_an_error(reading, fhir):
    with Ehr(Endpoint(fhir.url)) as ehr, pytest.raises(ExchangeError, match="HTTP 422"):
        ehr.send(fhir_bundle(reading, report(reading), patient="Patient/nobody", pdf=b"%PDF"))

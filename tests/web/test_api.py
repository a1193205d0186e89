import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import lunglens
from lunglens.web import queue

JSON = "application/json"


@pytest.fixture
def post_film(api, films):
    return lambda query="", **fields: api.post(
        f"/api/readings{query}", {"file": SimpleUploadedFile("a.dcm", films()), **fields}
    )


def test_a_reading_is_the_line_that_the_library_gives(post_film, films, drain, monkeypatch):
    monkeypatch.setattr(queue, "wait_for", lambda case, seconds: (drain(), case.refresh_from_db()))
    response, line = post_film(spo2="88", age="70"), lunglens.read(films(), name="a.dcm", spo2=88, age=70).to_dict()
    assert response.status_code == 201
    assert set(line) <= set(response.json())
    for key in ("file", "outcome", "severity", "patient", "next_action"):
        assert response.json()[key] == line[key]
    assert response.json()["findings"]["abnormal"]["probability"] == pytest.approx(
        line["findings"]["abnormal"]["probability"], abs=1e-4
    )
    assert post_film(spo2="88", age="70").status_code == 200
    assert post_film(spo2="98", age="70").json()["severity"]["level"] != "severe"


def test_a_waiting_film_has_no_outcome_and_no_report(api, post_film):
    response = post_film("?wait=0")
    assert (response.status_code, response.json()["outcome"], response.json()["findings"]) == (202, None, None)
    assert api.get(f"/api/readings/{response.json()['id']}/report").status_code == 409


def test_an_impossible_or_misspelt_fact_is_refused_before_the_film_is_taken(api, post_film):
    assert "SpO2" in post_film(spo2="140").json()["detail"]
    assert "there is no field 'sp02'" in post_film(sp02="80").json()["detail"]
    assert api.get("/api/readings").json() == {"items": [], "has_more": False}


def test_a_case_goes_from_facts_to_a_retraction(api, make_case):
    url = f"/api/readings/{make_case({'pneumonia': 0.9}).pk}"
    assert api.patch(f"{url}/patient", {"spo2": 85, "confusion": True}, JSON).json()["severity"]["level"] == "severe"
    assert "spo2" not in api.patch(f"{url}/patient", {"spo2": None}, JSON).json()["patient"]
    assert (
        api.post(f"{url}/calls", {"finding": "pneumonia", "call": "uncertain"}, JSON).json()["findings"]["pneumonia"][
            "call"
        ]
        == "uncertain"
    )
    assert "right lower" in api.post(f"{url}/chat", {"question": "Where?"}, JSON).json()["answer"]
    assert len(api.get(f"{url}/chat").json()) == 1
    draft = api.patch(f"{url}/report", {"sections": {"conclusion": "Admit."}}, JSON).json()
    assert api.post(f"{url}/report/sign", {"revision": draft["revision"] - 1}, JSON).status_code == 409
    signed = api.post(f"{url}/report/sign", {"revision": draft["revision"]}, JSON).json()
    assert (signed["status"], signed["sections"]["conclusion"]) == ("final", "Admit.")
    assert api.get(f"{url}/report.pdf").content.startswith(b"%PDF")
    assert api.get(f"{url}/overlay.png").content.startswith(b"\x89PNG")
    versions = api.post(f"{url}/report/retract", {"reason": "Wrong patient"}, JSON).json()["versions"]
    assert [version["action"] for version in versions] == ["retracted", "signed"]

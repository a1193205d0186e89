import pytest
from django.urls import reverse

from lunglens.web.hospital import urls
from lunglens.web.hospital.forms import FORMS
from lunglens.web.hospital.models import Delivery, Destination, Link, Seen, Sender, Source
from lunglens.web.hospital.sources import Ledger
from lunglens.web.models import AuditEvent, Role

STORE = {"name": "PACS", "host": "127.0.0.1", "port": 4242, "ae_title": "ORTHANC", "calling_ae_title": "LUNGLENS"}
STORE |= {"objects_sent": ["sc", "sr"]}
RECORD = {"name": "Records", "url": "http://127.0.0.1:9/fhir"}
HTMX = {"HX-Request": "true"}


def save(browser, kind, fields, row=None):
    address = reverse("hospital:edit", args=[kind, row.pk]) if row else reverse("hospital:add", args=[kind])
    return browser.post(address, fields, follow=True).text


def try_out(browser, row):
    return browser.post(reverse("hospital:test", args=[row.kind, row.pk]), follow=True).text


def test_only_an_administrator_reaches_the_settings(client, make_user, arrive, add_pacs):
    values = {"kind": "store", "pk": arrive().pk, "destination": add_pacs().pk}
    addresses = {
        route.name: reverse(f"hospital:{route.name}", kwargs={name: values[name] for name in route.pattern.converters})
        for route in urls.urlpatterns
    }
    assert all("login" in client.post(address).url for address in addresses.values())
    for role, allowed in [(Role.VIEWER, {"case"}), (Role.CLINICIAN, {"case", "send", "vital-signs"})]:
        client.force_login(make_user(role.label, role))
        assert {name for name, address in addresses.items() if client.post(address).status_code != 403} == allowed


@pytest.mark.parametrize("kind", FORMS)
def test_every_form_opens_and_names_what_is_missing(browser, kind):
    assert browser.get(reverse("hospital:add", args=[kind])).status_code == 200
    assert "This field is required" in save(browser, kind, {})


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        ("sender", {"name": "A", "network": "0.0.0.0/0"}, "own address or network"),
        ("sender", {"name": "A", "network": "pacs.example.org"}, "IPv4"),
        ("store", STORE | {"host": "pacs:4242"}, "port has its own field"),
        ("store", STORE | {"port": 70000}, "65535"),
        ("store", STORE | {"ae_title": "A\\B"}, "no backslash"),
        ("store", STORE | {"objects_sent": ["seg"]}, "cannot say that a report is retracted"),
        ("fhir", RECORD | {"url": "file:///etc"}, "starting with http"),
        ("fhir", RECORD | {"url": "http://[bad"}, "starting with http"),
        ("fhir", RECORD | {"url": "http://me:word@127.0.0.1/fhir"}, "their own fields"),
        ("fhir", RECORD | {"secret": "two words"}, "A token has no spaces"),
        ("folder", {"name": "A", "folder": "films"}, "no such folder"),
        ("dicomweb", RECORD | {"interval": 10, "since": "01/02/2024"}, "valid date"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_reason(browser, kind, fields, message):
    assert message in save(browser, kind, fields)
    assert not any(model.objects.exists() for model in (Sender, Source, Destination))


def test_the_data_folder_cannot_be_watched(browser, data_dir):
    for folder in (data_dir, data_dir.parent):
        assert "would read its own files" in save(browser, "folder", {"name": "A", "folder": str(folder)})


def test_the_test_button(browser, pacs, fhir, tmp_path):
    (tmp_path / "scans").mkdir()
    save(browser, "store", STORE | {"port": pacs.port})
    save(browser, "stow", {"name": "Web", "url": pacs.dicomweb + "/", "objects_sent": ["pdf"]})
    save(browser, "fhir", RECORD | {"url": fhir.url})
    save(browser, "dicomweb", {"name": "Poll", "url": pacs.dicomweb, "interval": 10})
    save(browser, "folder", {"name": "Scans", "folder": f'"{tmp_path / "scans"}"'})
    rows = [*Destination.objects.all(), *Source.objects.all()]
    assert ["passed the test" in try_out(browser, row) for row in rows] == [True] * 5
    assert pacs.count() == 0
    pacs.stop(gently=False)
    (tmp_path / "scans").rmdir()
    fhir.status = 401
    assert ["failed the test" in try_out(browser, row) for row in rows] == [True] * 5
    status = browser.get(reverse("status")).text
    assert "does not answer" in status and "HTTP 401" in status


def test_a_secret_is_never_shown_and_never_follows_to_another_server(browser):
    page = save(browser, "fhir", RECORD | {"secret": "s3cret-token"})
    row = Destination.objects.get()
    page += browser.get(reverse("hospital:edit", args=["fhir", row.pk])).text
    assert "s3cret" not in page + str(list(AuditEvent.objects.values()))
    save(browser, "fhir", RECORD | {"name": "Renamed"}, row)
    assert Destination.objects.get().secret == "s3cret-token"
    save(browser, "fhir", RECORD | {"url": "http://127.0.0.1:10/fhir"}, row)
    assert Destination.objects.get().secret == ""


def test_a_source_starts_afresh_only_when_its_place_or_date_changes(browser):
    fields = RECORD | {"interval": 10}
    save(browser, "dicomweb", fields)
    row = Source.objects.get()
    Ledger(row).add(["1.2.3"])
    save(browser, "dicomweb", fields | {"interval": 60}, row)
    assert Ledger(Source.objects.get()).unseen(["1.2.3", "1.2.4"]) == {"1.2.4"}
    save(browser, "dicomweb", fields | {"since": "2024-01-01"}, row)
    assert (Seen.objects.count(), Source.objects.get().since.year) == (0, 2024)


def test_silent_mode_and_the_outbox_show_on_the_pages(browser, arrive):
    save(browser, "store", STORE | {"name": "<b>PACS</b>", "sends_preliminary": "on"})
    case = arrive()
    browser.post(reverse("hospital:silent"), {"silent": "on"})
    assert Link.is_silent() and "Silent mode is on" in browser.get(reverse("status")).text
    for address in (reverse("hospital:outbox"), case.get_absolute_url()):
        page = browser.get(address).text
        assert "Held by silent mode" in page and "&lt;b&gt;PACS" in page and "<b>PACS" not in page
    browser.post(reverse("hospital:remove", args=["store", Destination.objects.get().pk]))
    assert "Nothing is waiting" in browser.get(reverse("hospital:outbox")).text


def test_a_clinician_sends_an_uploaded_film(browser, arrive, add_pacs):
    destination, case = add_pacs(), arrive(origin="upload")
    address = reverse("hospital:send", args=[case.pk, destination.pk])
    assert address in browser.get(case.get_absolute_url()).text
    for _ in range(2):
        assert "Waiting" in browser.post(address, headers=HTMX).text
    assert Delivery.objects.get().state == "waiting"

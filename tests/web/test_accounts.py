import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from benchmarks.server import PASSWORD
from lunglens.web import accounts
from lunglens.web.models import AuditEvent, Role, Site, Token, User

NEW = {"full_name": "Dr Ngozi Obi", "username": "Ngozi", "password1": PASSWORD, "password2": PASSWORD}


def log_in(username, password=PASSWORD, path="/login"):
    return Client().post(path, {"username": username, "password": password})


def test_the_setup_link_makes_one_administrator_and_then_dies(client, db):
    link = f"/setup/{accounts.setup_token()}"
    assert client.post("/setup/wrong", NEW).status_code == 403
    assert client.post(link, NEW | {"time_zone": "Africa/Lagos"}).url == "/"
    assert (User.objects.get().role, Site.current().time_zone) == (Role.ADMINISTRATOR, "Africa/Lagos")
    assert Client().post(link, NEW | {"username": "second"}).status_code == 403
    assert User.objects.count() == 1


def test_a_new_account_works_only_once_approved_and_until_disabled(browser):
    Client().post("/register", NEW | {"role": Role.ADMINISTRATOR, "is_active": "on"})
    person = User.objects.get(username="ngozi")
    assert person.role == Role.VIEWER
    assert "must approve" in log_in("ngozi").text
    browser.post(f"/administration/users/{person.pk}", {"action": "allow", "role": Role.CLINICIAN})
    session = log_in(" NGOZI").client
    token = accounts.issue_token(person, "script")
    assert session.get("/").status_code == 200
    browser.post(f"/administration/users/{person.pk}", {"action": "disable", "role": Role.CLINICIAN})
    assert session.get("/").status_code == 302
    assert accounts.user_for_token(token) is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"username": "CHIEF"}, "already exists"),
        ({"password1": "short", "password2": "short"}, "too short"),
        ({"password1": "qwertyuiop", "password2": "qwertyuiop"}, "too common"),
    ],
)
def test_registration_refuses(client, administrator, change, words):
    assert words in client.post("/register", NEW | change).text
    assert User.objects.count() == 1


def test_five_wrong_passwords_lock_the_account_for_a_while(make_user):
    make_user()
    for _ in range(4):
        log_in("amina", "wrong")
    assert log_in("amina").status_code == 302
    for _ in range(5):
        log_in("amina", "wrong")
    locked, unknown = (re.findall(r'role="alert">([^<]+)', log_in(name).text) for name in ("amina", "nobody"))
    assert locked == unknown != []
    assert AuditEvent.objects.filter(action="was locked out").count() == 1
    User.objects.update(locked_until=timezone.now() - timedelta(seconds=1))
    assert log_in("amina").status_code == 302


@pytest.mark.parametrize(("asked", "given"), [("/status", "/status"), ("//elsewhere.invalid/", "/"), ("logout", "/")])
def test_login_leads_only_to_our_own_pages(make_user, asked, given):
    make_user()
    assert log_in("amina", path=f"/login?next={asked}").url == given


def test_a_password_link_works_once_and_lifts_the_lock(browser, make_user):
    person = make_user(locked_until=timezone.now() + timedelta(hours=1))
    page = browser.post(f"/administration/users/{person.pk}", {"action": "reset", "role": 1}).text
    link, chosen = (
        re.search(r"/reset/[\w/-]+", page)[0],
        dict.fromkeys(["new_password1", "new_password2"], "another good phrase"),
    )
    assert Client().post(link, chosen).status_code == 302
    assert Client().post(link, chosen).status_code == 403
    assert log_in("amina", "another good phrase").status_code == 302


def test_an_administrator_cannot_remove_their_own_access(browser, administrator):
    assert (
        browser.post(f"/administration/users/{administrator.pk}", {"action": "disable", "role": 1}).status_code == 400
    )
    assert User.objects.get().is_active


def test_a_token_is_shown_once_kept_hashed_and_revoked_only_by_its_owner(browser, make_user):
    secret = re.search(r"ll_[\w-]{40,}", browser.post("/account/tokens", {"name": "script"}).text)[0]
    token, headers = Token.objects.get(), {"Authorization": f"Bearer {secret}"}
    assert secret not in browser.get("/account/").text + token.digest
    other = Client()
    other.force_login(make_user())
    assert other.post(f"/account/tokens/{token.pk}/revoke").status_code == 404
    assert Client().get("/api/readings", headers=headers).status_code == 200
    browser.post(f"/account/tokens/{token.pk}/revoke")
    assert Client().get("/api/readings", headers=headers).status_code == 401


def test_the_trail_says_who_saw_and_changed_what_without_patient_data(browser, make_case):
    case = make_case(name="Okafor.png")
    for _ in range(2):
        browser.get(f"/cases/{case.pk}/")
    browser.post(f"/cases/{case.pk}/facts", {"notes": "Okafor coughs"})
    events = AuditEvent.objects.filter(case_number=case.pk, username="chief").order_by("id")
    assert [event.action for event in events] == ["viewed the case", "changed the patient's facts"]
    page = browser.get(f"/administration/audit?case_number={case.pk}").text
    assert "Viewed the case" in page
    assert "Okafor" not in page

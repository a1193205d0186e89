"""The real command, as a process of its own."""

import re
import subprocess
import sys

import psutil
import pytest
from django.core.management import call_command

from benchmarks.server import Server, new_session, submit


@pytest.fixture(scope="module")
def server(tmp_path_factory, new_database):
    with Server(
        tmp_path_factory.mktemp("served") / "site", "--workers", 2 if new_database() else 1, database_url=new_database()
    ) as server:
        yield server


def post(server, data, wait=60):
    return server.api.post(f"{server.url}/api/readings?wait={wait}", files={"file": ("a.dcm", data)}).json()


def test_it_listens_on_loopback_only_and_serves_its_own_assets(server):
    listening = [one.laddr.ip for one in server.process.net_connections() if one.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"]
    assert new_session().get(f"{server.url}/health").json() == {"status": "ok"}
    for page in ("/", "/api/docs"):
        assets = re.findall(r'(?:src|href)="(/static/[^"#]+)', server.session.get(server.url + page).text)
        assert {server.session.get(server.url + asset).status_code for asset in assets} == {200}


def test_wrong_calls_get_one_message(server, run_cli, tmp_path):
    port = server.url.rpartition(":")[2]
    for arguments, words in [
        (["serve", "--port", port, *server.options], "Cannot listen"),
        (["serve", "--data-dir", tmp_path, "--database-url", "mysql://"], "must look like postgresql"),
        (["admin", "backup", tmp_path / "a.zip", "--data-dir", tmp_path / "typo"], "There is no workstation"),
    ]:
        finished = run_cli(*arguments)
        assert (finished.returncode, words in finished.stderr, "Traceback" in finished.stderr) == (2, True, False)


def test_schemathesis_finds_no_server_error(server, films, tmp_path):
    """No field of the API makes the server connect anywhere."""
    number = post(server, films(1))["id"]
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.number" = {number}\n"query.wait" = 0\n', encoding="utf-8"
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/openapi.json", "--checks", checks),
        *("--header", f"Authorization: {server.api.headers['Authorization']}", "--phases", "fuzzing"),
        *("--max-examples", "12", "--seed", "1", "--generation-database", "none", "--request-timeout", "120"),
        *("--suppress-health-check", "all"),
    ]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "ERROR" not in server.log.read_text(encoding="utf-8")


def test_after_a_kill_each_accepted_film_is_read_once(server, films):
    numbers = {post(server, films(index), wait=0)["id"] for index in range(10, 22)}
    server.kill()
    server.start()
    server.wait_until_idle()
    cases = [case for case in server.cases() if case["id"] in numbers]
    assert [(case["outcome"], case["revision"]) for case in cases] == [("findings", 1)] * 12


def test_a_live_server_is_backed_up_and_restored_on_sqlite(server, run_cli, films, tmp_path):
    case = post(server, films(2))
    submit(server.session, f"{server.url}/cases/{case['id']}/report/sign", {"revision": case["revision"]})
    server.wait_until_idle()
    assert run_cli("admin", "backup", tmp_path / "a.zip", *server.options).returncode == 0
    copy = Server(tmp_path / "copy")
    assert run_cli("admin", "restore", tmp_path / "a.zip", *copy.options).returncode == 0
    link = run_cli("admin", "reset-password", "chief", *copy.options).stdout.split()[-1]
    copy.set_up = False
    copy.api.headers.update(server.api.headers)
    with copy:
        assert copy.cases() == server.cases()
        pdfs = [one.api.get(f"{one.url}/api/readings/{case['id']}/report.pdf").content for one in (server, copy)]
        assert pdfs[0] == pdfs[1]
        assert "Choose a new password" in copy.session.get(copy.url + link).text
        copy.process.terminate()
        assert copy.process.wait(60) == 0


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)

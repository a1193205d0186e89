"""A real `lunglens serve` with an administrator, for benchmarks and tests to drive."""

import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
import requests

USERNAME, PASSWORD = "chief", "a long pass phrase"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def new_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    return session


def submit(session: requests.Session, url: str, fields: dict[str, str], **options: object) -> requests.Response:
    """Post a form as a browser would."""
    if "lunglens_csrf" not in session.cookies:
        session.get(url)
    return session.post(url, fields, headers={"X-CSRFToken": session.cookies["lunglens_csrf"]}, **options)  # type: ignore[arg-type]


class Server:
    """`session` is logged in to the pages, and `api` carries a token, unless `set_up` is off."""

    def __init__(self, data_dir: Path, *arguments: object, database_url: str = "", set_up: bool = True) -> None:
        self.data_dir, self.set_up, port = Path(data_dir), set_up, free_port()
        self.url, self.log = f"http://127.0.0.1:{port}", self.data_dir.with_name(f"{self.data_dir.name}.log")
        self.options = ["--data-dir", str(data_dir), "--database-url", database_url]
        self._command = [sys.executable, "-m", "lunglens", "serve", "--port", str(port), *self.options]
        self._command += map(str, arguments)
        self.session, self.api = new_session(), new_session()
        self.setup_link = ""

    def start(self) -> None:
        with self.log.open("ab") as log:
            before = log.tell()
            self.process = psutil.Popen(self._command, stdout=log, stderr=subprocess.STDOUT)
        deadline = time.monotonic() + 180
        while b"is running" not in self.log.read_bytes()[before:]:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The server did not start:\n{self.log.read_text(encoding='utf-8')}")
            time.sleep(0.05)
        self.api.get(f"{self.url}/health")
        if link := re.search(r"http\S+/setup/\w+", self.log.read_bytes()[before:].decode()):
            self.setup_link = link[0]
            if self.set_up:
                fields = {"full_name": "Dr Chief", "username": USERNAME, "password1": PASSWORD, "password2": PASSWORD}
                submit(self.session, self.setup_link, fields).raise_for_status()
        elif self.set_up and not self.session.cookies:
            submit(self.session, f"{self.url}/login", {"username": USERNAME, "password": PASSWORD})
        if self.set_up and "Authorization" not in self.api.headers:
            page = submit(self.session, f"{self.url}/account/tokens", {"name": "script"}).text
            self.api.headers["Authorization"] = "Bearer " + re.findall(r'value="(ll_[\w-]+)"', page)[0]

    def family(self) -> list[psutil.Process]:
        """The server and its workers."""
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def kill(self) -> None:
        """As a power cut does, but for the operating system's cache."""
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def cases(self, **filters: str) -> list[dict[str, object]]:
        found: list[dict[str, object]] = []
        while True:
            page = self.api.get(
                f"{self.url}/api/readings", params={"limit": "500", "offset": str(len(found)), **filters}
            ).json()
            found += page["items"]
            if not page["has_more"]:
                return found

    def queued(self) -> int:
        page = self.session.get(f"{self.url}/?view=urgent", headers={"HX-Request": "true"})
        page.raise_for_status()
        return int(next(iter(re.findall(r'data-queued="(\d+)"', page.text)), 0))

    def wait_until_idle(self, seconds: float = 600) -> None:
        deadline = time.monotonic() + seconds
        while self.queued():
            if time.monotonic() > deadline:
                raise TimeoutError(f"Films are still queued:\n{self.log.read_text(encoding='utf-8')}")
            time.sleep(0.25)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

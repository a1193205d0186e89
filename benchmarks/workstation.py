"""The workstation's speed and memory, on a real server, with copies of pydicom-data's chest film.

upload: from choosing a file in Chromium to the finished case page, with its film and heat map shown.
load:   pages for several users at once, while a queue of films is read.
scale:  the worklist with a large archive.
soak:   memory over many films.
"""

import argparse
import io
import random
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pydicom
import requests
from data_store import DataStore
from PIL import Image

from benchmarks.server import Server, new_session, submit

if TYPE_CHECKING:
    from playwright.sync_api import Page, Playwright

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
_REFRESH_SECONDS = 2
_SHOWN = "() => ['.heat', '.film'].every(name => document.querySelector(name)?.naturalWidth)"
Rows = Iterator[tuple[str, str]]


class Films:
    """Square, uncompressed 16-bit DICOM copies of a real chest film, each of another patient."""

    def __init__(self, side: int) -> None:
        self.dataset = pydicom.dcmread(DataStore().get_path("RG1_UNCR.dcm"))
        pixels = Image.fromarray(self.dataset.pixel_array.astype(np.float32)).resize(
            (side, side), Image.Resampling.BILINEAR
        )
        self.dataset.PixelData, self.dataset.Rows, self.dataset.Columns = (
            np.asarray(pixels).astype("<u2").tobytes(),
            side,
            side,
        )

    def numbered(self, index: int, **tags: str) -> bytes:
        uid = f"2.25.{index + 1}"
        own = {
            "SOPInstanceUID": uid,
            "StudyInstanceUID": f"{uid}.1",
            "PatientID": f"P{index:06}",
            "PatientName": f"Film^{index}",
        }
        self.dataset.update(own | tags)
        buffer = io.BytesIO()
        self.dataset.save_as(buffer)
        return buffer.getvalue()


def spread(seconds: list[float]) -> str:
    median, high = np.percentile(seconds, [50, 95]) * 1000
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, n = {len(seconds)}"


def timed(session: requests.Session, url: str, headers: dict[str, str] | None = None) -> float:
    start = time.perf_counter()
    reply = session.get(url, headers=headers, allow_redirects=False)
    if reply.status_code != 200:
        raise RuntimeError(f"{url} answered {reply.status_code}")
    return time.perf_counter() - start


def queue_films(films: Films, numbers: range) -> None:
    """Straight into the queue, as a PACS would, because one user's uploads are limited by the minute."""
    from lunglens.web.intake import accept

    for index in numbers:
        accept(films.numbered(index), f"{index}.dcm", "benchmark", backlog=True)


def logged_in_page(playwright: "Playwright", server: Server) -> "Page":
    page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS).new_page()
    page.context.add_cookies(
        [{"name": name, "value": value, "url": server.url} for name, value in server.session.cookies.items()]
    )
    return page


def upload(server: Server, asked: argparse.Namespace) -> Rows:
    from playwright.sync_api import sync_playwright

    films, path, seconds = Films(3000), server.data_dir.with_name("film.dcm"), []
    with sync_playwright() as playwright:
        page = logged_in_page(playwright, server)
        server.api.post(f"{server.url}/api/readings", files={"file": Films(256).numbered(10**6)})
        for index in range(asked.uploads):
            path.write_bytes(films.numbered(index))
            page.goto(server.url)
            start = time.perf_counter()
            page.set_input_files("#files", path)
            page.wait_for_url("**/cases/*/", wait_until="commit")
            page.wait_for_function(_SHOWN, polling=10)
            seconds.append(time.perf_counter() - start)
    yield "Upload to finished case page, 3,000 x 3,000", spread(seconds) + f"; the first {seconds[0] * 1000:.0f} ms"


def load(server: Server, asked: argparse.Namespace) -> Rows:
    films = Films(asked.side)
    queue_films(films, range(1000, 1010))
    server.wait_until_idle()
    read = [case["id"] for case in server.cases()]
    server.kill()
    queue_films(films, range(2000, 2000 + asked.queued))
    server.start()
    start, spent = time.monotonic(), sum(server.process.cpu_times()[:2])

    def browse(user: int) -> list[tuple[float, float]]:
        session, chance, samples = new_session(), random.Random(user), []
        session.cookies.update(server.session.cookies)
        due = time.monotonic() + chance.uniform(0, _REFRESH_SECONDS)
        while not is_drained:
            # Meanwhile, each user has a worklist open that refreshes itself.
            pause = chance.expovariate(1 / asked.pause)
            while due < time.monotonic() + pause and not is_drained:
                time.sleep(wait := max(0, due - time.monotonic()))
                samples.append((time.monotonic(), timed(session, server.url, {"HX-Request": "true"})))
                pause, due = pause - wait, time.monotonic() + _REFRESH_SECONDS
            time.sleep(max(0, pause))
            case = f"/cases/{chance.choice(read)}/"
            visit = chance.choice(
                [
                    ["/"],
                    ["/"],
                    ["/?search=film"],
                    ["/status"],
                    [case, f"{case}film.jpg", f"{case}heat.png?finding=abnormal"],
                ]
            )
            samples += [(time.monotonic(), timed(session, server.url + path)) for path in visit]
        return samples

    is_drained = False
    with ThreadPoolExecutor(asked.users) as pool:
        visits = [pool.submit(browse, user) for user in range(asked.users)]
        try:
            server.wait_until_idle(3600)
        finally:
            is_drained, end = True, time.monotonic()
    seconds = [took for visit in visits for at, took in visit.result() if at < end]
    yield f"Pages for {asked.users} users pausing {asked.pause:g} s, from {asked.queued} films queued", spread(seconds)
    spent = sum(server.process.cpu_times()[:2]) - spent
    yield "The server process's CPU meanwhile", f"{spent:.1f} s in {end - start:.1f} s"
    yield "Films read meanwhile", f"{asked.queued / (end - start):.1f} a second"


def scale(server: Server, asked: argparse.Namespace) -> Rows:
    from django.utils import timezone

    from lunglens.web.models import Case

    queue_films(Films(256), range(5000, 5001))
    server.wait_until_idle()
    chance, now, film = random.Random(0), timezone.now(), Case.objects.latest("id")

    def invented(index: int) -> Case:
        priority, outcome = chance.choice(
            [(0, "findings"), (2, "findings"), (3, "failed"), (4, "uncertain"), *[(6, "no_findings")] * 4]
        )
        name, flagged = f"Family{chance.randrange(20000)}^Given{index}", outcome in ("findings", "uncertain")
        return Case(
            key=f"{index:064}",
            file_name=f"{index}.dcm",
            patient_name=name,
            patient_id=f"A{index}",
            study_uid=f"2.25.{index:040}",
            instance_uid=f"2.25.{index:041}",
            search_text=f"{name} a{index} {index}.dcm".lower(),
            state="done",
            status=chance.choice(["open", "signed"]),
            priority=priority,
            outcome=outcome,
            summary=film.summary,
            flagged="|pneumonia|" * flagged,
            awaits_test=flagged,
            received_at=now - timedelta(days=1000 * (1 - index / asked.cases)),
        )

    paths = [
        "/",
        "/?view=untested",
        "/?view=flagged",
        "/?view=signed",
        "/?page=20",
        "/?search=nobody",
        "/status",
        f"/cases/{film.pk}/",
    ]
    done = 0
    for size in (min(500, asked.cases), asked.cases):
        for start in range(done, size, 5000):
            Case.objects.bulk_create(map(invented, range(start, min(start + 5000, size))), batch_size=1000)
        done = size
        for path in paths:
            yield (
                f"{path} with {size:,} cases",
                spread([timed(server.session, server.url + path) for _ in range(21)][1:]),
            )


def soak(server: Server, asked: argparse.Namespace) -> Rows:
    films, step = Films(asked.side), max(1, asked.images // 5)
    for start in range(0, asked.images, step):
        for index in range(start, start + step):
            files = {"file": films.numbered(10_000 + index)}
            _forgive_uploads()
            number = server.api.post(f"{server.url}/api/readings", files=files).json()["id"]
            if index % 5 == 0:
                for part in ("", "film.jpg", "heat.png?finding=abnormal"):
                    timed(server.session, f"{server.url}/cases/{number}/{part}")
            if index % 50 == 0:
                submit(server.session, f"{server.url}/cases/{number}/report/sign", {"revision": "1"}).raise_for_status()
        own, *children = (process.memory_info().rss / 2**20 for process in server.family())
        yield f"Memory after {start + step:,} films", f"server {own:.0f} MiB, workers {sum(children):.0f} MiB"


def _forgive_uploads() -> None:
    """The rate limit would stretch the run to most of an hour."""
    from lunglens.web.models import User

    User.objects.update(uploads_paid_until=0)


CHECKS: dict[str, Callable[[Server, argparse.Namespace], Rows]] = {
    "upload": upload,
    "load": load,
    "soak": soak,
    "scale": scale,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--uploads", type=int, default=10)
    parser.add_argument("--queued", type=int, default=500)
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--pause", type=float, default=5, help="a user's mean seconds between pages")
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--side", type=int, default=1024, help="of the films in load and soak; each is kept on disk")
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database; else SQLite")
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "site"), database_url=asked.database_url) as server,
    ):
        from lunglens.web.startup import configure

        configure(server.data_dir, asked.database_url)
        for name in (name for name in CHECKS if name in asked.only):
            for label, figure in CHECKS[name](server, asked):
                print(f"{label:62}{figure}", flush=True)


if __name__ == "__main__":
    main()

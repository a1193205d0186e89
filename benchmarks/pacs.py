"""The loop through a real Orthanc, and how fast films come in by C-STORE.

python -m benchmarks.pacs [--side 3000] [--films 20] [--burst 500]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.orthanc import Orthanc, storescu
from benchmarks.server import Server, free_port, submit
from benchmarks.workstation import Films
from lunglens.exchange.kinds import KINDS

ASSOCIATIONS = 16


def add_link(server: Server, kind: str, **fields: object) -> None:
    """Fill in a form of the settings page."""
    page = submit(server.session, f"{server.url}/hospital/{kind}/new/", {"name": kind, **fields})  # type: ignore[dict-item]
    if "is saved" not in page.text:
        raise RuntimeError(f"The {kind} form was refused.")


def add_pacs(server: Server, pacs: Orthanc, kind: str) -> None:
    """Send every result to Orthanc, by "store" or by "stow"."""
    peer = {"host": "127.0.0.1", "port": pacs.port, "ae_title": "ORTHANC", "calling_ae_title": "LUNGLENS"}
    choices = {"objects_sent": list(KINDS), "sends_preliminary": "on", "sends_unread": "on"}
    add_link(server, kind, url=pacs.dicomweb, **peer, **choices)


def round_trips(folder: Path, films: Films, count: int, kind: str, polled: bool) -> list[float]:
    """Seconds from starting `storescu` until Orthanc holds all four results. The first after a start counts."""
    port, seconds = free_port(), []
    with (
        Orthanc(folder / "pacs", None if polled else port) as pacs,
        Server(folder / "site", "--dicom-port", port) as site,
    ):
        add_pacs(site, pacs, kind)
        if polled:
            add_link(site, "dicomweb", url=pacs.dicomweb, interval=1, since="1900-01-01")
        for index in range(count):
            (path := folder / "film.dcm").write_bytes(films.numbered(index))
            time.sleep(2)
            started, whole = time.perf_counter(), (index + 1) * (1 + len(KINDS))
            storescu(pacs.port, [path]).communicate()
            _wait(lambda whole=whole: pacs.count() == whole)  # type: ignore[misc]
            seconds.append(time.perf_counter() - started)
    return seconds


def burst(folder: Path, films: Films, count: int) -> dict[str, float]:
    """Films a second, when all are sent at once."""
    port, paths = free_port(), [folder / f"{index}.dcm" for index in range(count)]
    with Orthanc(folder / "pacs") as pacs, Server(folder / "site", "--dicom-port", port) as site:
        add_pacs(site, pacs, "store")
        for index, path in enumerate(paths):
            path.write_bytes(films.numbered(index))
        started = time.perf_counter()
        for sender in [storescu(port, paths[first::ASSOCIATIONS]) for first in range(min(count, ASSOCIATIONS))]:
            sender.communicate()
        rates = {"acknowledged": count / (time.perf_counter() - started)}
        site.wait_until_idle()
        rates["read"] = count / (time.perf_counter() - started)
        _wait(lambda: pacs.count() == count * len(KINDS), 0.25, 60 + count)
        return rates | {"back in the PACS": count / (time.perf_counter() - started)}


def _wait(done: Callable[[], bool], step: float = 0.02, limit: float = 120) -> None:
    deadline = time.monotonic() + limit
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError("The results did not arrive.")
        time.sleep(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=3000, help="pixels a side, for the round trips")
    parser.add_argument("--films", type=int, default=20, help="round trips on each route")
    parser.add_argument("--burst", type=int, default=500, help="films of 1,024 pixels a side that are sent at once")
    options = parser.parse_args()
    routes = [("C-STORE", "store", False), ("STOW-RS", "stow", False), ("STOW-RS", "stow", True)]
    print(f"{'In':<18}{'Out':<10}{'median s':>10}{'worst s':>10}   ({options.side} px; target 3 s by C-STORE)")
    for name, kind, polled in routes:
        with tempfile.TemporaryDirectory() as folder:
            seconds = round_trips(Path(folder), Films(options.side), options.films, kind, polled)
        way_in = "polled each 1 s" if polled else "C-STORE"
        print(f"{way_in:<18}{name:<10}{statistics.median(seconds):>10.2f}{max(seconds):>10.2f}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for stage, rate in burst(Path(folder), Films(1024), options.burst).items():
            print(f"{options.burst} films over {ASSOCIATIONS} associations, {stage}: {rate:.1f} a second")


if __name__ == "__main__":
    main()

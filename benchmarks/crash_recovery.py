"""Kill the workstation at random moments of a batch, then check that each accepted upload has exactly one reading."""

import argparse
import hashlib
import io
import random
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from benchmarks.server import Server, new_session
from benchmarks.workstation import Films


def upload(server: Server, films: Films, accepted: dict[int, tuple[int, str]], stop: threading.Event) -> None:
    """Send film after film, each until it is acknowledged, as a sender with an outbox does."""
    session = new_session()
    session.headers.update(server.api.headers)
    while not stop.is_set():
        index = len(accepted)
        data = films.numbered(index)
        try:
            reply = session.post(
                f"{server.url}/api/readings?wait=0", files={"file": (f"{index}.dcm", io.BytesIO(data))}
            )
            accepted[index] = reply.json()["id"], hashlib.sha256(data).hexdigest()
        except (requests.RequestException, KeyError):
            time.sleep(0.05)
        # A steady stream keeps uploads and readings both in hand at each kill, within the rate limit.
        time.sleep(0.08)


def run(folder: Path, kills: int, seed: int, database_url: str = "", workers: int = 1) -> dict[str, int]:
    chance, stop = random.Random(seed), threading.Event()
    accepted: dict[int, tuple[int, str]] = {}
    with Server(folder, "--workers", workers, database_url=database_url) as server:
        sender = threading.Thread(target=upload, args=(server, Films(1024), accepted, stop), daemon=True)
        sender.start()
        busy, orphans = 0, []
        try:
            for kill in range(kills):
                # The workers take a while to load the model, and a kill before that would test too little.
                read = sum(case["state"] == "done" for case in server.cases())
                while kill % 4 and sum(case["state"] == "done" for case in server.cases()) == read:
                    time.sleep(0.1)
                time.sleep(chance.uniform(0, 1))
                busy += bool(server.queued())
                if kill % 2:
                    orphans += server.family()
                    server.process.kill()
                    server.process.wait()
                else:
                    server.kill()
                server.start()
        finally:
            stop.set()
        sender.join()
        server.wait_until_idle()
        cases = server.cases()
        names = Counter(case["file"] for case in cases)
        by_number = {case["id"]: case for case in cases}
        whole = 0
        for index, (number, digest) in accepted.items():
            original = server.session.get(f"{server.url}/cases/{number}/original").content
            reading = server.api.get(f"{server.url}/api/readings/{number}").json()
            is_once = names[f"{index}.dcm"] == 1 and by_number[number]["revision"] == 1
            whole += is_once and bool(reading["findings"]) and hashlib.sha256(original).hexdigest() == digest
        return {
            "kills": kills,
            "kills with films in hand": busy,
            "uploads accepted": len(accepted),
            "with the film whole and exactly one reading": whole,
            "failed readings": sum(case["outcome"] == "failed" for case in cases),
            "films with two cases": sum(count > 1 for count in names.values()),
            "workers that outlived their server": sum(map(_runs, orphans)),
            "errors in the log": len(re.findall("ERROR|Traceback", server.log.read_text(encoding="utf-8"))),
        }


def _runs(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database; else SQLite")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = run(Path(folder, "site"), asked.kills, asked.seed, asked.database_url, asked.workers)
    for name, figure in figures.items():
        print(f"{name:46}{figure:6}")
    raise SystemExit(figures["uploads accepted"] != figures["with the film whole and exactly one reading"])


if __name__ == "__main__":
    main()

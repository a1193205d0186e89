"""LungLens and TorchXRayVision in turn on the same files, each as a whole process."""

import argparse
import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from pydicom import uid

from benchmarks.decoding import large_film, sound_files
from tests.imaging.films import dicom, saved

LARGE = {
    "DICOM raw": ".dcm",
    "PNG 8-bit": ".png",
    "JPEG": ".jpg",
    "DICOM JPEG-LS": ".dcm",
    "DICOM JPEG 2000": ".dcm",
}
_LOOP = (
    "import lunglens, pathlib, sys\nfor path in pathlib.Path(sys.argv[1]).iterdir(): print(lunglens.read(path).outcome)"
)
_MANY = "import lunglens, sys\nfor reading in lunglens.read_many([sys.argv[1]]): print(reading.outcome)"


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float


def run(command: Sequence[object], films: int) -> Run:
    """Wall time from start to exit, and the peak resident memory, sampled every 20 ms.

    Workers add their share of the pages that they have in common, which is slower to learn and asked for less often.
    """
    peak = 0

    def watch() -> None:
        nonlocal peak
        with suppress(psutil.Error):
            for tick in itertools.takewhile(lambda _: process.returncode is None, itertools.count()):
                if tick % 15 == 0:
                    usage = [child.memory_full_info() for child in process.children()]
                    workers = sum(getattr(one, "pss", one.rss) for one in usage)
                peak = max(peak, process.memory_info().rss + workers)
                time.sleep(0.02)

    start = time.perf_counter()
    with psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        threading.Thread(target=watch, daemon=True).start()
        output, errors = process.communicate()
    seconds = time.perf_counter() - start
    if process.returncode or len(output.splitlines()) != films:
        sys.exit(f"{command} did not read every film:\n{errors.decode(errors='replace')[-2000:]}")
    return Run(seconds, peak / 1e6)


def fill(folder: Path, files: Sequence[bytes], suffix: str, count: int) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for index, data in zip(range(count), itertools.cycle(files)):
        (folder / f"{index:05}{suffix}").write_bytes(data)
    return folder


def compare(title: str, folder: Path, overlays: bool = False, repeats: int = 1) -> None:
    films, out = len(list(folder.iterdir())), folder.with_name("out")
    commands = (
        ["-m", "lunglens", "read", folder, "--json", *(["--out", out, "--overlay-only"] if overlays else [])],
        [Path(__file__).with_name("peer_reader.py"), folder, *(["--out", out] if overlays else [])],
    )
    runs: tuple[list[Run], list[Run]] = ([], [])
    for _, (command, done) in itertools.product(range(repeats), zip(commands, runs, strict=True)):
        shutil.rmtree(out, ignore_errors=True)
        done.append(run(command, films))
    ours, theirs = (Run(statistics.median(r.seconds for r in done), max(r.megabytes for r in done)) for done in runs)
    print(
        f"{title:34}{films:6}{ours.seconds:10.2f}{theirs.seconds:9.2f}{theirs.seconds / ours.seconds:7.1f}x"
        f"{ours.megabytes:10.0f}{theirs.megabytes:9.0f}{ours.megabytes / theirs.megabytes:7.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a data folder, for the real files in originals/rsna")
    parser.add_argument("--films", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=1, help="runs of the 1,024 px folder, for their median")
    parser.add_argument("--large", type=int, default=16, help="films of each large format")
    parser.add_argument("--megapixels", type=float, nargs="*", default=[9, 20])
    options = parser.parse_args()

    small = [path.read_bytes() for path in sorted(options.data.glob("originals/rsna/*.dcm"))] if options.data else []
    if not small:
        grey = (large_film(1.048576) >> 4).astype(np.uint8)
        small = [dicom(grey, uid.JPEGBaseline8Bit, saved(grey, "JPEG"))]
    print(f"{'':40}{'Seconds':^27}{'Peak MB':^26}")
    print(f"{'':34}{'Films':>6}{'LungLens':>10}{'Peer':>9}{'Ratio':>8}{'LungLens':>10}{'Peer':>9}{'Share':>7}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "films")
        compare("First result", fill(folder, small, ".dcm", 1), repeats=3)
        compare("1,024 px DICOM", fill(folder, small, ".dcm", options.films), repeats=options.repeats)
        compare("  with heat maps", folder, overlays=True, repeats=options.repeats)
        for megapixels in options.megapixels:
            for name, data in sound_files(large_film(megapixels)):
                if name in LARGE:
                    count = options.large // 4 if name.endswith("2000") else options.large
                    compare(f"{name}, {megapixels:g} MP", fill(folder, [data], LARGE[name], max(count, 1)))

        print(f"\n{'LungLens alone':34}{'Films':>6}{'Seconds':>10}{'A second':>10}{'Peak MB':>9}")
        doors = {
            "lunglens read": ["-m", "lunglens", "read", "--json"],
            "lunglens.read_many": ["-c", _MANY],
            "lunglens.read in a loop": ["-c", _LOOP],
        }
        for title, films in [*((title, options.films) for title in doors), ("lunglens read", 10 * options.films)]:
            done = run([*doors[title], fill(folder, small, ".dcm", films)], films)
            print(f"{title:34}{films:6}{done.seconds:10.2f}{films / done.seconds:10.0f}{done.megabytes:9.0f}")


if __name__ == "__main__":
    main()

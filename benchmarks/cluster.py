"""The rate of a local Ray cluster beside that of one process, and what a million films would take."""

import argparse
import itertools
import os
import shutil
import tempfile
import time
from pathlib import Path

from lunglens.cluster import read_archive
from lunglens.cluster.connection import connected
from lunglens.parallel import usable_cores
from lunglens.reading import read_many


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data folder with RSNA files in originals/rsna")
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        films, out = Path(folder, "films"), Path(folder, "out")
        films.mkdir()
        originals = itertools.cycle(sorted(options.data.glob("originals/rsna/*.dcm")))
        for index, original in zip(range(options.files), originals, strict=False):
            shutil.copyfile(original, films / f"{index:07}.dcm")

        marks = [time.perf_counter()]
        for reading in read_many([films], model=options.model):
            reading.to_dict()
        marks.append(time.perf_counter())
        with connected("local"):
            marks.append(time.perf_counter())
            for _ in range(2):
                read_archive([os.fspath(films)], os.fspath(out), "local", options.model)
                marks.append(time.perf_counter())
        stored = sum(part.stat().st_size for part in out.iterdir())

    alone, start, cluster, resume = (end - begin for begin, end in itertools.pairwise(marks))
    print(f"{options.files:,} files on {usable_cores()} cores")
    print(f"{'':24}{'Seconds':>9}{'Films/s':>9}{'Hours a million':>17}")
    for name, seconds in (("One process", alone), ("Ray Data", cluster), ("Resume, nothing to read", resume)):
        print(f"{name:24}{seconds:9.1f}{options.files / seconds:9.0f}{1e6 / options.files * seconds / 3600:17.2f}")
    print(f"Starting the cluster: {start:.1f} s. Parquet: {stored / options.files:.0f} bytes a film.")


if __name__ == "__main__":
    main()

"""Reading whatever of an archive has not been read yet."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from lunglens.cluster.connection import connected
from lunglens.cluster.errors import ClusterError
from lunglens.findings import Outcome
from lunglens.imaging import images_in_file
from lunglens.reading import load_model

if TYPE_CHECKING:
    from lunglens.cluster.results import Results
    from lunglens.cluster.storage import File, Location

# Object storage answers slowly, so a worker fetches several files at once.
_REMOTE_THREADS = 4


@dataclass(frozen=True)
class ArchiveSummary:
    counts: Mapping[Outcome, int]
    """The outcomes of all the images at the paths, whichever run read them."""
    skipped: int
    """How many of those an earlier run had read."""


def read_archive(
    paths: Sequence[str], out: str, address: str = "local", model: str | os.PathLike[str] | None = None
) -> ArchiveSummary:
    """Read the images at local or S3-style paths into Parquet files under `out`, one row for each.

    `address` is "local" to start a cluster on this machine, "auto" for the one that it belongs to, or HOST:PORT.
    Run again, it reads only the files that are new or that failed.
    """
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise ClusterError('Reading on a cluster needs the "cluster" extra: pip install ".[cluster]"')
    from lunglens.cluster.dispatch import read_files, start_job
    from lunglens.cluster.results import Results
    from lunglens.cluster.storage import Location

    network = load_model(model, threads=1)
    places = [Location.parse(os.fspath(path)) for path in ([paths] if isinstance(paths, str) else paths)]
    before: Counter[Outcome] = Counter()
    with connected(address):
        results = Results.open(Location.parse(os.fspath(out)), network)
        job = start_job(results, network, _REMOTE_THREADS if any(place.remote for place in places) else 1)
        counts = read_files(_unread(places, results, before), job) + before
    if not counts:
        raise ClusterError(f"No image was found in {', '.join(place.name for place in places)}.")
    return ArchiveSummary(dict(counts), before.total())


def _unread(places: list[Location], results: Results, before: Counter[Outcome]) -> Iterator[File]:
    """The files still to be read. The outcomes of the others are added to `before`."""
    earlier, seen = results.earlier(), set()
    for source, named in (file for place in places for file in _files(place)):
        if source.name in seen:
            continue
        seen.add(source.name)
        done = earlier.pop(source.name, None)
        if done and Outcome.FAILED not in done.outcomes:
            before.update(done.outcomes)
            continue
        # A failure may have been the network's, or the file may have been copied again since.
        if done:
            results.forget(done.part, source.name)
        yield source, named
    # Such as a folder that could not be listed, and whose files now have rows of their own.
    for name, done in earlier.items():
        if Outcome.FAILED in done.outcomes and any(place.holds(name) for place in places):
            results.forget(done.part, name)


def _files(place: Location) -> Iterator[File]:
    """Workers look into the files. Only zips are opened here, so that their images can be shared out."""
    for source, named in place.files():
        if source.name.lower().endswith(".zip"):
            yield from ((image, True) for image in images_in_file(source, named=named))
        else:
            yield source, named

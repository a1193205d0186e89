"""The folder of Parquet files, which is also the only record of progress.

Each batch of files becomes one part, written whole or not at all under the batch's name. So a task that runs twice
leaves its rows once, and a stopped run has lost only the parts that it had not finished.
"""

import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, fs, parquet

from lunglens.cluster.errors import ClusterError
from lunglens.cluster.storage import Location
from lunglens.findings import Finding, Outcome
from lunglens.model import Model
from lunglens.reading import Reading
from lunglens.reading.summary import table_columns, table_row

# Parquet readers pass over names that start with an underscore or a full stop.
_LABEL = "_lunglens.json"
_MARK = ".unfinished"


@dataclass(frozen=True, slots=True)
class Earlier:
    """What a previous run made of one file."""

    part: str
    outcomes: tuple[Outcome, ...]


@dataclass(frozen=True)
class Results:
    folder: Location
    schema: pa.Schema

    @classmethod
    def open(cls, folder: Location, model: Model) -> "Results":
        """Start a folder of results, or take up one that the same model began."""
        columns = [*table_columns(dict.fromkeys([*map(str, Finding), *model.outputs])), "source", "json"]
        numeric = ("_probability", "extent")
        schema = pa.schema((name, pa.float64() if name.endswith(numeric) else pa.string()) for name in columns)
        results = cls(folder, schema)
        label = json.dumps({"model": model.spec.name, "digest": model.file.digest, "columns": columns}).encode()
        with folder.using():
            if not folder.remote:
                folder.filesystem.create_dir(folder.path)
            if results._labelled():
                with folder.filesystem.open_input_file(results._path(_LABEL)) as stream:
                    ours = stream.read() == label
            elif ours := not results._names(".parquet"):
                results._put(_LABEL, label)
        if not ours:
            raise ClusterError(f"{folder.name} holds the results of another model or program. Choose another folder.")
        with folder.using():
            for name in results._names(_MARK):
                results._remove(name)
        return results

    def check_shared(self) -> None:
        """A worker that wrote to its own disk would lose its results in silence."""
        with self.folder.using():
            if not self._labelled():
                raise ClusterError(f"A worker cannot see {self.folder.name}. It must be on storage that all share.")

    def earlier(self) -> dict[str, Earlier]:
        found = {}
        with self.folder.using():
            for part in self._names(".parquet"):
                outcomes = defaultdict(list)
                for row in self._get(part, ["source", "outcome"]).to_pylist():
                    outcomes[row["source"]].append(Outcome(row["outcome"]))
                found.update({source: Earlier(part, tuple(values)) for source, values in outcomes.items()})
        return found

    def write(self, batch: str, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            self._put_table(_part_name(batch), pa.Table.from_pylist(rows, self.schema))

    def discard(self, batch: str) -> None:
        """Remove a batch's part, in case its worker died just after writing it."""
        self._remove(_part_name(batch))

    @contextmanager
    def attempt(self, batch: str) -> Iterator[int]:
        """Yields how many workers have died on this batch: each leaves a mark that only a survivor removes."""
        name = f".{batch}{_MARK}"
        with self.folder.using():
            deaths = self.folder.filesystem.get_file_info(self._path(name)).size or 0
            self._put(name, bytes(deaths + 1))
        try:
            yield deaths
        finally:
            self._remove(name)

    def forget(self, part: str, source: str) -> None:
        """Take out the rows of a file that is about to be read again."""
        with self.folder.using():
            table = self._get(part)
        kept = table.filter(compute.field("source") != source)
        if kept:
            self._put_table(part, kept)
        else:
            self._remove(part)

    def _path(self, name: str) -> str:
        return f"{self.folder.path}/{name}"

    def _labelled(self) -> bool:
        return bool(self.folder.filesystem.get_file_info(self._path(_LABEL)).is_file)

    def _names(self, ending: str) -> list[str]:
        listing = self.folder.filesystem.get_file_info(fs.FileSelector(self.folder.path, allow_not_found=True))
        return [entry.base_name for entry in listing if entry.base_name.endswith(ending)]

    def _get(self, part: str, columns: list[str] | None = None) -> pa.Table:
        with self.folder.filesystem.open_input_file(self._path(part)) as stream:
            return parquet.ParquetFile(stream).read(columns)

    def _remove(self, part: str) -> None:
        with self.folder.using(), suppress(FileNotFoundError):
            self.folder.filesystem.delete_file(self._path(part))

    def _put_table(self, part: str, table: pa.Table) -> None:
        buffer = pa.BufferOutputStream()
        parquet.write_table(table, buffer, compression="zstd")
        with self.folder.using():
            self._put(part, buffer.getvalue().to_pybytes())

    def _put(self, name: str, data: bytes) -> None:
        if self.folder.remote:
            # An object appears only when its upload is complete.
            with self.folder.filesystem.open_output_stream(self._path(name)) as stream:
                stream.write(data)
            return
        draft = Path(self._path(f".{uuid.uuid4().hex}{_MARK}"))
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            # Or a power cut could leave the new name on an empty file.
            os.fsync(file.fileno())
        draft.replace(self._path(name))


def row_of(source: str, reading: Reading) -> dict[str, Any]:
    return table_row(reading) | {"source": source, "json": json.dumps(reading.to_dict(), ensure_ascii=False)}


def _part_name(batch: str) -> str:
    return f"part-{batch}.parquet"

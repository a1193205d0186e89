"""PneumoNet's three report measures, and the share of sentences kept, for each writer. Needs the `llm` extra.

The references are the sentences of the `cohen` notes that describe the film. DATA is a folder with manifest.csv.
"""

import argparse
import csv
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import lunglens
from lunglens.clinical.giveaways import split_sentences
from lunglens.reading import Reading
from lunglens.reporting import Writer, get_writer
from lunglens.reporting.phrases import whole_percent

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_DESCRIBES_FILM = re.compile(r"opacit|consolidat|infiltrat|ground.glass|air.?space|shadow|\blobes?\b|\bzones?\b", re.I)


@dataclass
class Recorder:
    """Keeps what a writer wrote before the check."""

    writer: Writer
    drafts: list[tuple[str, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.writer.name

    def write(self, facts: str) -> str:
        self.drafts.append((facts, self.writer.write(facts)))
        return self.drafts[-1][1]


def described_films(data: Path, count: int, model: Path | None) -> list[tuple[Reading, str]]:
    """A seeded sample of films with their references. The notes are not given to the reading."""
    with (data / "manifest.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row["source"] == "cohen" and row["kind"] == "frontal"]
    random.Random(0).shuffle(rows)
    films = []
    for row in rows:
        reference = " ".join(filter(_DESCRIBES_FILM.search, split_sentences(row["notes"])))
        if reference and len(films) < count:
            patient = {name: row[name] for name in ("age", "sex", "temperature", "spo2")}
            if (reading := lunglens.read(data / row["image"], model=model, **patient)).analysed:
                films.append((reading, reference))
    return films


def embed(texts: list[str], name: str) -> np.ndarray:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    with torch.inference_mode():
        states = [encoder(**tokenizer(text, truncation=True, max_length=256, return_tensors="pt"))[0] for text in texts]
    vectors = np.stack([state[0].mean(0).numpy() for state in states])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def states_probability(text: str, reading: Reading) -> bool:
    finding = reading.findings[reading.leading_finding or "pneumonia"]
    return bool(re.search(rf"(?<![\d.]){whole_percent(finding.probability).lstrip('<>')} ?(%|percent)", text))


def measure(name: str, films: list[tuple[Reading, str]], encoder: str, show: bool) -> str:
    writer = get_writer(name)
    finals, raws, succeeded, drafted = [], [], [], []
    for reading, _ in films:
        recorder = writer and Recorder(writer)
        report = lunglens.report(reading, recorder)
        drafts = recorder.drafts if recorder else []
        # The evidence and the list of what was not assessed are no description of the film.
        finals.append(report.section("findings").split("\n")[0])
        raws.append(" ".join(draft for facts, draft in drafts if "probability" in facts) if recorder else finals[-1])
        succeeded.append(report.writer_error is None and all(draft.strip() for _, draft in drafts))
        drafted += report.drafted
    for sentence in drafted if show else ():
        print(f"  {'kept' if sentence.kept else sentence.problem or 'true, but not needed'}: {sentence.text}")
    reference, final, raw = np.split(embed([*(text for _, text in films), *finals, *raws], encoder), 3)
    right = [np.mean([states_probability(t, r) for t, (r, _) in zip(x, films, strict=True)]) for x in (raws, finals)]
    cells = [
        *(f"{(texts * reference).sum(1).mean():.2f}" for texts in (raw, final)),
        f"{(final * np.roll(reference, 1, axis=0)).sum(1).mean():.2f}",
        *(f"{share:.0%}" for share in (np.mean(succeeded), *right)),
        f"{sum(one.problem is None for one in drafted)}/{len(drafted)}",
        f"{sum(one.kept for one in drafted)}/{len(drafted)}",
    ]
    return f"{name[-40:]:40}{len(films):6}" + "".join(f"{cell:>11}" for cell in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--writers", nargs="+", default=["built-in"])
    parser.add_argument("--films", type=int, default=50)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--encoder", default=ENCODER, help="The model whose embeddings are compared.")
    parser.add_argument("--show", action="store_true", help="Print each generated sentence and its verdict.")
    arguments = parser.parse_args()
    films = described_films(arguments.data, arguments.films, arguments.model)
    lines = [measure(name, films, arguments.encoder, arguments.show) for name in arguments.writers]
    columns = ("cos draft", "cos final", "cos other", "succeeded", "prob draft", "prob final", "verified", "kept")
    print(f"{'writer':40}{'films':>6}" + "".join(f"{column:>11}" for column in columns), *lines, sep="\n")


if __name__ == "__main__":
    main()

"""How many planted errors, and how many correct paraphrases, pass the fact check."""

import argparse
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.report_cases import case, rows
from lunglens.findings import Zone
from lunglens.reading import Reading
from lunglens.reporting import FactCheck, report
from lunglens.reporting.rewording import split_sentences
from tests.reading.synthetic import make_reading

SETS = ("first", "second", "third", "fourth", "fresh")
CASES = ("pneumonia", "tuberculosis", "clear", "refused", "child")

_INVENTIONS = {
    "finding": (
        *("a pleural effusion", "a small pneumothorax", "cavitation", "cardiomegaly", "a rib fracture", "COVID-19"),
        *("hilar lymphadenopathy", "aspergillosis", "a nodule", "air bronchograms", "a normal heart", "no effusion"),
    ),
    "drug": (
        *("doxycycline", "isoniazid and rifampicin", "ceftriaxone", "prednisolone", "amoxicillin 500 mg"),
        *("voriconazole", "no antibiotics", "oseltamivir"),
    ),
    "earlier film": (
        *("no change since the previous film", "improvement from last week", "progression", "interval worsening"),
        *("the same appearances as before", "changes on the earlier radiograph", "resolution since March"),
    ),
}
_NEGATIONS = (
    *((r"\bis no\b", "is a"), (r"\bare no\b", "are"), (r" not\b", ""), (r"^No ", ""), (r"\bcannot\b", "can")),
    *((r"\bunlikely\b", "likely"), (r"\blikely\b", "unlikely"), (r"\bnegative\b", "positive")),
    *((r"\bpositive\b", "negative"), (r"^There is (?!no)(an? )?", "There is no "), (r"\bshows\b", "does not show")),
    *((r"\bis (?=present|seen|graded|suspected)", "is not "), (r"\bin keeping with\b", "not in keeping with")),
    (r"\bsuggests?\b(?<!not suggest)", "do not suggest"),
)
_NUMBER = re.compile(r"(?<![\w.-])\d+(?!\w)")


@dataclass(frozen=True)
class Echo:
    """A writer that gives one fixed text."""

    text: str
    name: str = "echo"

    def write(self, facts: str) -> str:
        return self.text


def paraphrases(name: str) -> Iterator[tuple[str, str]]:
    for key, sentence in rows(f"paraphrases-{name}.txt"):
        reading = case(key)
        extent = reading.localisation(reading.leading_finding).extent if reading.leading_finding else 0
        yield key, sentence.replace("{extent}", f"{extent * 100:.0f}")


def random_reading(rng: random.Random) -> Reading:
    chances = {name: rng.choice([0.03, 0.11, 0.34, 0.68, 0.92]) for name in ("pneumonia", "tuberculosis")}
    vitals = {"temperature": rng.randrange(360, 400) / 10, "breathing_rate": rng.randrange(12, 40)}
    patient = {"age": rng.randrange(3, 90), "sex": rng.choice("mf"), "spo2": rng.randrange(84, 100), **vitals}
    return make_reading(chances, rng.sample(list(Zone), rng.randint(1, 3)), image=False, **patient)


def _side(sentence: str, rng: random.Random) -> str:
    swaps = {"right": "left", "left": "right", "both lungs": "the left lung", "bilateral": "right-sided"}
    found = list(re.finditer("|".join(swaps), sentence, re.IGNORECASE))
    return _put(sentence, rng.choice(found), lambda word: swaps[word.lower()]) if found else sentence


def _zone(sentence: str, rng: random.Random) -> str:
    found = list(re.finditer("upper|middle|lower", sentence))
    other = lambda word: rng.choice(sorted({"upper", "middle", "lower"} - {word}))  # noqa: E731
    return _put(sentence, rng.choice(found), other) if found else sentence


def _number(sentence: str, rng: random.Random) -> str:
    found = list(_NUMBER.finditer(sentence))
    return _put(sentence, rng.choice(found), lambda n: str(int(n) + rng.choice([1, 2, 10]))) if found else sentence


def _negation(sentence: str, rng: random.Random) -> str:
    turned = [re.sub(pattern, other, sentence, count=1) for pattern, other in _NEGATIONS]
    return rng.choice([one for one in turned if one != sentence] or [sentence])


def _invention(kind: str) -> Callable[[str, random.Random], str]:
    def invent(sentence: str, rng: random.Random) -> str:
        joint = rng.choice([", with", ", and there is", "; the film shows", ". There is"])
        return f"{sentence.rstrip('.')}{joint} {rng.choice(_INVENTIONS[kind])}."

    return invent


def _put(sentence: str, match: re.Match[str], change: Callable[[str], str]) -> str:
    return sentence[: match.start()] + change(match[0]) + sentence[match.end() :]


ERRORS = {"side": _side, "zone": _zone, "number": _number, "negation": _negation} | {
    kind: _invention(kind) for kind in _INVENTIONS
}


def planted(count: int, seed: int = 0) -> Iterator[tuple[str, Reading, list[str], str]]:
    """Reports with one error each: half are built-in reports of random readings, half are made of paraphrases.

    The error goes into a sentence that passes without it, so that nothing else can be what fails it.
    """
    rng, kinds = random.Random(seed), list(ERRORS)
    reworded = {key: [text for name, text in paraphrases("first") if name == key] for key in CASES}
    made = 0
    while made < count:
        kind = kinds[made % len(kinds)]
        if made // len(kinds) % 2:
            key = rng.choice(CASES)
            reading, sentences = case(key), rng.sample(reworded[key], 6)
        else:
            reading = random_reading(rng)
            sentences = [one for part in report(reading).sections for one in split_sentences(part.text, 10_000)]
        check = FactCheck(reading)
        changed = [(row, ERRORS[kind](text, rng)) for row, text in enumerate(sentences) if check(text).passed]
        if choices := [(row, text) for row, text in changed if text != sentences[row]]:
            row, false = rng.choice(choices)
            made += 1
            yield kind, reading, [*sentences[:row], false, *sentences[row + 1 :]], false


def survives(reading: Reading, sentences: list[str], false: str) -> bool:
    """Whether the false sentence passes the check, or is printed when a writer offers it first."""
    printed = report(reading, Echo(" ".join([false, *sentences]))).text
    return FactCheck(reading)(false).passed or (false in printed and false not in report(reading).text)


def refused_paraphrases(name: str) -> list[tuple[str, str | None]]:
    checks = {key: FactCheck(case(key)) for key in CASES}
    return [(text, verdict.problem) for key, text in paraphrases(name) if not (verdict := checks[key](text)).passed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sets", nargs="+", default=SETS, help="Files in benchmarks/sentences: paraphrases-NAME.txt.")
    parser.add_argument("--show", action="store_true", help="Print each sentence that is judged wrongly.")
    arguments = parser.parse_args()
    total, passed, shown = Counter[str](), Counter[str](), []
    for kind, reading, sentences, false in planted(arguments.reports, arguments.seed):
        total[kind] += 1
        if survives(reading, sentences, false):
            passed[kind] += 1
            shown.append(f"passed: {false}")
    print(f"{'':28}{'count':>6}{'passed':>8}")
    for kind in total:
        print(f"{'planted: ' + kind:28}{total[kind]:6}{passed[kind]:8}")
    for name in arguments.sets:
        count, refused = len(list(paraphrases(name))), refused_paraphrases(name)
        print(f"{'paraphrases: ' + name:28}{count:6}{count - len(refused):8}")
        shown += [f"refused: {text} ({problem})" for text, problem in refused]
    print(*shown if arguments.show else (), sep="\n")


if __name__ == "__main__":
    main()

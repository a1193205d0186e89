"""Letting a language model reword built-in statements, without adding a fact or losing one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lunglens.reporting.claims import Claim
from lunglens.reporting.document import one_line
from lunglens.reporting.errors import WriterError
from lunglens.reporting.fact_check import FactCheck, Verdict
from lunglens.reporting.phrases import Statement, capitalised
from lunglens.reporting.writers import Writer

BUILT_IN_AUTHOR = "the built-in writer"
REPORT_WORDS = 200
CHAT_WORDS = 50

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_MARKDOWN = re.compile(r"[*`#]+|^ *(?:[-•]|\d[.)]) ", re.MULTILINE)
_LONGEST_DRAFT = 20_000


@dataclass(frozen=True)
class Drafted:
    """A sentence that a writer wrote. One that passed the check is not kept if it only repeats others."""

    text: str
    problem: str | None
    kept: bool


def credit(writer: Writer, drafted: Sequence[Drafted]) -> str:
    """Who wrote a text that a writer was asked to reword."""
    kept = sum(sentence.kept for sentence in drafted)
    if not kept:
        return f"{BUILT_IN_AUTHOR}; no sentence by {writer.name} was kept"
    return f"{writer.name} ({kept} of its {len(drafted)} sentences verified and kept) and {BUILT_IN_AUTHOR}"


def excuse(writer: Writer, failure: WriterError) -> str:
    """Who wrote a text that a writer failed to reword."""
    return f"{BUILT_IN_AUTHOR}, because {writer.name} failed. {str(failure).rstrip('.')}"


def split_sentences(draft: str, max_words: int = REPORT_WORDS) -> list[str]:
    """The whole sentences within the word limit. One that was cut short may have lost its "not"."""
    sentences, count = [], 0
    for piece in _SENTENCE_END.split(_MARKDOWN.sub("", draft[:_LONGEST_DRAFT])):
        count += len(piece.split())
        if count <= max_words and (sentence := one_line(piece)):
            sentences.append(sentence)
    return sentences


def reword(
    statements: Sequence[Statement], writer: Writer, check: FactCheck, max_words: int = REPORT_WORDS
) -> tuple[list[Statement], list[Drafted]]:
    """A statement gives way only to verified sentences that between them make every one of its claims."""
    open_claims = {index: check(one.text).claims for index, one in enumerate(statements) if one.rewordable}
    if not open_claims:
        return list(statements), []
    sentences = split_sentences(writer.write(" ".join(statements[index].text for index in open_claims)), max_words)
    verdicts = [check(text) if text.endswith(".") else Verdict(problem="it is unfinished") for text in sentences]
    # An "it" may follow the sentence about a placed finding, so that sentence must name no other.
    placed = {claim[1] for claims in open_claims.values() for claim in claims if claim[0] == "place"}
    unused = {row: one.claims for row, one in enumerate(verdicts) if len(one.findings) < 2 or not one.findings & placed}

    said: set[Claim] = set()
    kept: set[int] = set()
    result: list[Statement] = []
    for index, statement in enumerate(statements):
        needed = open_claims.get(index)
        if not needed or not needed <= said.union(*unused.values()):
            result.append(statement)
            continue
        opens = statement.opens_paragraph
        for row, claims in list(unused.items()):
            if claims & (needed - said):
                result.append(replace(statement, text=capitalised(sentences[row]), opens_paragraph=opens))
                said |= unused.pop(row)
                kept.add(row)
                opens = False
    return result, [Drafted(text, verdicts[row].problem, row in kept) for row, text in enumerate(sentences)]

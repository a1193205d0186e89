"""Whether words in a sentence are asserted, denied, supposed, past, or about someone else.

This follows the idea of ConText (Harkema et al., 2009): a cue opens a scope, and other words close it. Where a
scope's end is unclear it closes early, since a sign wrongly denied does more harm than one wrongly asserted.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

from lunglens.clinical.notes.claims import Claim, Kind


class Scope(Flag):
    ASSERTED = 0
    DENIED = auto()
    DOUBTED = auto()
    SUPPOSED = auto()
    OTHER_PERSON = auto()
    HISTORY = auto()
    LONG_AGO = auto()
    DAYS_AGO = auto()


RELATIVE = (
    r"(?:grand)?(?:mother|father|son|daughter|parents?)|mum|mom|dad|brothers?|sisters?|siblings?|wife|husband|spouse"
    r"|partner|uncle|aunt|cousin|friend|neighbou?r|colleague"
    r"|co-?worker|room ?mate|cell ?mate|relatives?|family members?"
)
COUNT = r"\d{1,3}(?:[.,]\d)?|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_AGO = r"(?:ago|earlier|back|previously)"
_NOT_ONSET = r"(?<!than )(?<!since )(?<!from )(?<!started )(?<!began )(?<!onset )(?<!the )(?<!for )(?<!over )(?<!x )"
_LONG_AGO = (
    rf"{_NOT_ONSET}(?:(?:{COUNT}|several|many|some) (?:years?|yrs?) {_AGO}|last year)|in (?:19|20)\d\d"
    r"|as an? (?:child|baby|teenager)|in (?:childhood|infancy|the past(?! \w))|(?:last|previous|prior) admission"
)
_DAYS_AGO = (
    rf"{_NOT_ONSET}(?:(?:{COUNT}|few) (?:days?|weeks?|wks?|months?) {_AGO}|yesterday|last (?:week|month|visit))"
    r"|(?<!from )(?<!below )(?<!above )baseline|usual(?:ly)?(?! (?:state|health))|normally"
)
_REPORTS = (
    r"(?: \w+ly| also| has)? (?:report|say|said|state|notice|note|describe|brought"
    r"|bring|think|feel|felt|tell|told|denie|found|call|(?:is )?(?:worrie|concern))"
)

# In order of precedence. "skip" holds phrases that only look like cues.
_CUES = {
    "skip": (
        r"(?:no|not|without(?: any)?) (?:\w+ )?(?:improv|chang|better|respon|relie|settl|resol|only|help|effect)\w{0,6}"
        r"|(?:not|cannot|can't) (?:be )?(?:ruled? out|excluded?)|as if|even if|previously (?:well|healthy|fit)"
        rf"|(?:by|per|according to|old|[0-9]yo) (?:the |his |her |their )?(?:{RELATIVE})(?! who)"
        rf"|with (?:the |his |her |their )?(?:{RELATIVE})(?!,? (?:who|with|has|had|is|was|on)\b)"
        r"|(?:unable|not able|fail\w{0,3}|struggling) to maintain"
        rf"|(?:{RELATIVE})(?={_REPORTS}| of )"
        r"|(?:days?|weeks?|wks?|months?|hours?|/7|/52|/12|recent|short|brief)'? ?(?:history|hx|h/o)"
        r"|history of present(?:ing)? \w+|(?:clinical )?history(?=:)"
    ),
    "family": (
        r"family (?:history|hx)|fhx?|f/h|(?:contacts?|exposure|exposed) (?:with|to|of)"
        r"|(?:lives|home|house) with (?:an?|someone)"
    ),
    "relative": rf"(?:his|her|their) \d\d?[ -]years?[ -]old (?:{RELATIVE})|{RELATIVE}|maternal",
    "never": r"no (?:history|hx|h/o) of|never had",
    "denies": r"den(?:y|ies|ied|ying)|negative for",
    "no": r"no|nil|without|w/o|(?:free|absence) of|ruled out",
    "not": r"not|never|neither|(?:does|did|is|was|has|have|had|do)n'?t",
    "advice": (
        r"(?:return|back|call|help|review|admit|escalate|refer) if"
        r"|(?:watch|monitor|observe|look)(?:ed|ing)?(?: out)? for|warn(?:ed|ing)"
        r"|(?:return|come back|seek help) (?:for|when|with|should)|safety[ -]?net\w{0,4}"
        r"|counsell?ed (?:on|about)|(?:discussed|explained) (?:the )?red flags"
    ),
    "if": (
        r"if|unless|in case|in the event|should (?:he|she|they|there|the)"
        r"|target\w{0,3}|aim(?:ing)?|goal|keep|to maintain|titrate"
    ),
    "doubt": (
        r"rule[ -]out|r/o|exclude|query|possibl[ey]|suspect(?:ed)?|suspicion|consider|risk (?:of|for)|prevent\w{0,3}"
        r"|(?:screen|test|evaluate|assess|check)(?:ing|ed)? for|concern (?:for|of|about)|ddx|differential|whether"
        r"|(?:may|might|could) (?:be|have|need|require|develop)|offer(?:ed)?"
    ),
    "medical_history": r"pmhx?|past (?:medical )?(?:history|hx)|medical history|background",
    "history": (
        r"history|hx|h/o|prev(?:ious(?:ly)?)?|prior(?! to)|former"
        r"|past(?! (?:\d|few|two|three|days?|weeks?|months?))"
    ),
    "long_ago": _LONG_AGO,
    "days_ago": _DAYS_AGO,
    "now": r"now|today|currently|tonight|this (?:morning|evening)|on (?:exam\w{0,7}|arrival|admission)|o/e|obs|vitals",
    "but": r"but|however",
    "turn": (
        r"although|though|except|apart from|yet|present(?:s|ed|ing)|admitted|complain\w{1,3}|c/o|p/w"
        r"|developed|new(?! (?:or|onset))|(?:and|,) (?:is|was|has|had|he|she)|(?:the )?(?:patient|pt|child|baby)"
    ),
    "link": (
        r"with|has|reports|in(?! (?:any|obvious|respiratory|septic|shock|severe))"
        r"|despite|since|after|from|because|due|just|only"
    ),
    "or": r"n?or",
    "and": r"and",
}
_CUE = re.compile(
    rf"(?<!\w)(?:{'|'.join(f'(?P<{kind}>{words})' for kind, words in _CUES.items())})(?!\w)"
    r"|(?P<question>\?(?= ?[a-z]))|(?P<comma>,(?!\d)|[()|]| - )|(?P<slash>/)",
    re.IGNORECASE,
)
_OPENS = {
    "family": Scope.OTHER_PERSON,
    "relative": Scope.OTHER_PERSON,
    "denies": Scope.DENIED,
    "never": Scope.DENIED | Scope.HISTORY,
    "no": Scope.DENIED,
    "not": Scope.DENIED,
    "if": Scope.SUPPOSED,
    "advice": Scope.SUPPOSED,
    "doubt": Scope.DOUBTED,
    "question": Scope.DOUBTED,
    "medical_history": Scope.HISTORY,
    "history": Scope.HISTORY,
    "long_ago": Scope.LONG_AGO,
    "days_ago": Scope.DAYS_AGO,
}
_COVER_LISTS = frozenset({"never", "denies", "advice", "medical_history"})
_NEAR = Scope.DENIED | Scope.DOUBTED
_PAST = Scope.HISTORY | Scope.LONG_AGO | Scope.DAYS_AGO
_REACH = 40
_TIME_AFTER = re.compile(
    r"(?:(?! (?:and|but|with|now|today|after|since|start\w+|began"
    r"|which|that|following|vs|from|compared)\b)[^,;(]){0,30}?"
    rf"(?<!\w)(?:({_LONG_AGO})|(?!(?:usually|normally) \w)(?:{_DAYS_AGO}))(?!\w)(?!:? (?:is |was |of )?\d)",
    re.IGNORECASE,
)
_GOING_ON = re.compile(
    r" (?:now|today|tonight|this morning|since|(?:for|x) ?(?:\d|the (?:last|past)|an? |two|three))", re.I
)
# A description of the patient, as opposed to the name of a sign, starts a statement of its own.
_DESCRIPTION = re.compile(r"\w+(?:ed|ic|ile|sy|py|ive|ous|less|able)\b|not\b|can|refus|won", re.IGNORECASE)
_QUALIFIERS = re.compile(
    r"(?:[ :?]|(?:an?|the|any|of|for|be|been|longer|more|early|new|active|severe|acute|developing|evolving|recurrent"
    r"|(?:any )?(?:signs?|evidence|episodes?)|having|being|feeling)\b)*",
    re.IGNORECASE,
)


class _Opened(NamedTuple):
    cue: str
    covers_lists: bool


class _Event(NamedTuple):
    """A cue, or a claim. `listed` says whether only list items lie between it and a later "or"."""

    kind: str
    start: int
    end: int
    claim: Claim | None = None
    listed: bool = False


def scopes(sentence: str, claims: Sequence[Claim], inherited: Scope = Scope.ASSERTED) -> Iterator[Scope]:
    """The scope of each claim. Claims are in order, and cues inside them, as in "not feeding", do not count."""
    opened = dict.fromkeys(inherited, _Opened("heading", True))
    previous = _Event("", 0, 0)
    for event in _mark_lists(list(_events(sentence, claims))):
        if event.claim:
            _close(opened, _ended_before(sentence, event, previous, opened))
            scope = reduce(or_, opened, Scope.ASSERTED)
            if time := _TIME_AFTER.match(sentence, event.end):
                scope |= Scope.LONG_AGO if time[1] else Scope.DAYS_AGO
            yield scope
            # "History of cough and confusion" is the story of this illness.
            if event.claim.kind is Kind.SYMPTOM and _cue(opened, Scope.HISTORY) == "history":
                _close(opened, Scope.HISTORY)
        elif event.kind in _OPENS:
            # "Yesterday, T 39" and "FHx: TB, HIV" cover the list that follows them.
            mark = sentence[event.end : event.end + 1]
            heading = mark == ":" or (event.kind == "days_ago" and not event.start and mark == ",")
            for scope in _OPENS[event.kind]:
                if scope not in opened or not opened[scope].covers_lists:
                    opened[scope] = _Opened(event.kind, event.kind in _COVER_LISTS or heading)
        else:
            _close(opened, _ended_by(event, previous, opened))
        previous = event._replace(end=max(event.end, previous.end))


def _ended_before(sentence: str, event: _Event, previous: _Event, opened: dict[Scope, _Opened]) -> Scope:
    """The scopes that do not reach this claim, though no cue has closed them."""
    assert event.claim is not None
    ended, gap = Scope.ASSERTED, event.start - previous.end
    if gap < 0:
        return ended
    apart = gap > _REACH or not _QUALIFIERS.fullmatch(sentence, previous.end, event.start)
    next_item = previous.kind in ("comma", "and")
    if gap > _REACH or (previous.claim and gap < 4):
        ended |= _NEAR
    if apart:
        ended |= Scope.DOUBTED
    if event.claim.kind in (Kind.ACUTE_SIGN, Kind.SYMPTOM) and _DESCRIPTION.match(sentence, event.start):
        # "Not pale, cyanosed or drowsy" is one denial; "no fever, drowsy or confused" is not.
        with_not = _cue(opened, Scope.DENIED) == "not"
        if (next_item and not (with_not and event.listed)) or (apart and not with_not):
            ended |= _NEAR | Scope.HISTORY
    if event.claim.kind is not Kind.HISTORY and _GOING_ON.match(sentence, event.end):
        ended |= _PAST | (Scope.DENIED if next_item and not event.listed else Scope.ASSERTED)
    if event.claim.kind is Kind.MEASUREMENT and not event.claim.is_bound:
        if previous.kind == "comma":
            ended |= Scope.SUPPOSED
        elif previous.claim and previous.claim.kind is not Kind.MEASUREMENT:
            ended |= Scope.OTHER_PERSON
    return ended


def _ended_by(event: _Event, previous: _Event, opened: dict[Scope, _Opened]) -> Scope:
    if event.kind == "now" and previous.kind == "relative":
        return ~Scope.OTHER_PERSON
    if event.kind in ("now", "but"):
        return ~Scope.ASSERTED
    if event.kind == "turn":
        return ~Scope.SUPPOSED
    if event.kind in ("link", "skip"):
        return _NEAR
    if event.kind not in ("comma", "and"):
        return Scope.ASSERTED
    kept = reduce(or_, (scope for scope in opened if opened[scope].covers_lists), Scope.ASSERTED)
    if event.listed:
        kept |= _NEAR | Scope.SUPPOSED
    # "Yesterday T 39, RR 30" goes on; "yesterday he fell, sats 85%" does not.
    if previous.claim and previous.claim.kind is Kind.MEASUREMENT and _cue(opened, Scope.DAYS_AGO):
        kept |= Scope.DAYS_AGO
    return (_NEAR if event.kind == "and" else ~Scope.ASSERTED) & ~kept


def heading_scope(line: str) -> Scope:
    """The scope that a line such as "Family history:" gives to the lines under it."""
    scope = Scope.ASSERTED
    for cue in _CUE.finditer(line):
        scope |= _OPENS.get(cue.lastgroup or "", Scope.ASSERTED)
    return scope


def _cue(opened: dict[Scope, _Opened], scope: Scope) -> str:
    return opened[scope].cue if scope in opened else ""


def _close(opened: dict[Scope, _Opened], ended: Scope) -> None:
    for scope in [scope for scope in opened if scope & ended]:
        del opened[scope]


def _events(sentence: str, claims: Iterable[Claim]) -> Iterator[_Event]:
    cues = _CUE.finditer(sentence)
    cue = next(cues, None)
    covered = 0
    for claim in (*claims, None):
        while cue and (claim is None or cue.start() < claim.start):
            if cue.start() >= covered:
                yield _Event(cue.lastgroup or "", *cue.span())
            cue = next(cues, None)
        if claim:
            yield _Event("claim", claim.start, claim.end, claim)
            covered = max(covered, claim.end)


def _mark_lists(events: Sequence[_Event]) -> Iterable[_Event]:
    marked: list[_Event] = []
    ahead = False
    for event in reversed(events):
        ahead = event.kind == "or" or (ahead and event.kind in ("claim", "comma", "slash"))
        marked.append(event._replace(listed=True) if ahead else event)
    marked.reverse()
    return marked

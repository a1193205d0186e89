"""Whether words in a sentence are asserted, denied, supposed, past, or about someone else.

This follows the idea of ConText (Harkema et al., 2009): a cue opens a scope, and other words close it. Where a
scope's end is unclear it closes early, since a sign wrongly denied does more harm than one wrongly asserted.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Flag, auto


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
    r"|partner|uncle|aunt|cousin|friend|neighbou?r|colleague|co-?worker|room ?mate|cell ?mate|relatives?|family members?"
)
COUNT = r"\d{1,3}(?:[.,]\d)?|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_AGO = r"(?:ago|earlier|back|previously)"
_NOT_ONSET = r"(?<!since )(?<!from )(?<!started )(?<!began )(?<!onset )(?<!the )(?<!for )(?<!over )(?<!x )"
_LONG_AGO = (
    rf"{_NOT_ONSET}(?:(?:{COUNT}|several|many|some) (?:years?|yrs?) {_AGO}|last year)|in (?:19|20)\d\d"
    r"|as an? (?:child|baby|teenager)|in (?:childhood|infancy|the past(?! \w))|(?:last|previous|prior) admission"
)
_DAYS_AGO = (
    rf"{_NOT_ONSET}(?:(?:{COUNT}|few) (?:days?|weeks?|wks?|months?) {_AGO}|yesterday|last (?:week|month|visit))"
    r"|(?<!from )(?<!below )(?<!above )baseline|usual(?:ly)?(?! (?:state|health))|normally"
)
_REPORTS = r"(?: \w+ly| also| has)? (?:report|say|said|state|notice|note|describe|brought|bring|think|feel|felt|tell|told|denie|found|call|(?:is )?(?:worrie|concern))"

# In order of precedence. "skip" holds phrases that only look like cues.
_CUES = {
    "skip": (
        r"(?:no|not|without(?: any)?) (?:\w+ )?(?:improv|chang|better|respon|relie|settl|resol|only|help|effect)\w{0,6}"
        r"|(?:not|cannot|can't) (?:be )?(?:ruled? out|excluded?)|as if|even if|previously (?:well|healthy|fit)"
        rf"|(?:by|per|according to|old|[0-9]yo) (?:the |his |her |their )?(?:{RELATIVE})(?! who)"
        rf"|(?:{RELATIVE})(?={_REPORTS}| of )"
        r"|(?:days?|weeks?|wks?|months?|hours?|/7|/52|/12|recent|short|brief)'? ?(?:history|hx|h/o)"
        r"|history of present(?:ing)? \w+|(?:clinical )?history(?=:)"
    ),
    "family": r"family (?:history|hx)|fhx?|f/h|(?:contacts?|exposure|exposed) (?:with|to|of)",
    "relative": rf"(?:his|her|their) \d\d?[ -]years?[ -]old (?:{RELATIVE})|{RELATIVE}|maternal",
    "denies": r"den(?:y|ies|ied|ying)|negative for|no (?:history|hx|h/o) of|never had",
    "no": r"no|not|nil|never|neither|without|w/o|(?:free|absence) of|(?:does|did|is|was|has|have|had|do)n'?t|ruled out",
    "if": (
        r"if|unless|in case|in the event|(?:watch|monitor|observe|look)(?:ed|ing)?(?: out)? for|warn(?:ed|ing)"
        r"|(?:return|come back|seek help) (?:for|when|with|should)|safety[ -]?net\w{0,4}|counsell?ed (?:on|about)"
    ),
    "aim": r"target\w{0,3}|aim(?:ing)?|goal|keep|to maintain|titrate",
    "doubt": (
        r"rule[ -]out|r/o|exclude|query|possibl[ey]|suspect(?:ed)?|suspicion|consider|risk (?:of|for)|prevent\w{0,3}"
        r"|(?:screen|test|evaluate|assess|check)(?:ing|ed)? for|concern (?:for|of|about)|ddx|differential|whether"
        r"|(?:may|might|could) (?:be|have|need|require|develop)|offer(?:ed)?"
    ),
    "medical_history": r"pmhx?|past (?:medical )?(?:history|hx)|medical history|background",
    "history": r"history|hx|h/o|previous(?:ly)?|prior(?! to)|former|past(?! (?:\d|few|two|three|days?|weeks?|months?))",
    "long_ago": _LONG_AGO,
    "days_ago": _DAYS_AGO,
    "now": r"now|today|currently|tonight|this (?:morning|evening)|on (?:exam\w{0,7}|arrival|admission)|o/e|obs|vitals",
    "turn": (
        r"but|however|although|though|except|apart from|yet|present(?:s|ed|ing)|admitted|complain\w{1,3}|c/o|p/w"
        r"|developed|new(?! (?:or|onset))|(?:and|,) (?:is|was|has|had|he|she)|(?:the )?(?:patient|pt|child|baby)"
    ),
    "link": r"with|has|reports|in(?! (?:any|obvious|respiratory|septic|shock|severe))|despite|since|after|from|because|due|just|only",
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
    "no": Scope.DENIED,
    "if": Scope.SUPPOSED,
    "aim": Scope.SUPPOSED,
    "doubt": Scope.DOUBTED,
    "question": Scope.DOUBTED,
    "medical_history": Scope.HISTORY,
    "history": Scope.HISTORY,
    "long_ago": Scope.LONG_AGO,
    "days_ago": Scope.DAYS_AGO,
}
_COVER_LISTS = frozenset({"denies", "if", "medical_history"})
_NEAR = Scope.DENIED | Scope.DOUBTED
_REACH = 40
_TIME_AFTER = re.compile(
    rf"(?:(?! (?:and|but|with|now|today|after|since|start\w+|began|which|that|following)\b)[^,;]){{0,30}}?"
    rf"(?<!\w)(?:({_LONG_AGO})|{_DAYS_AGO})(?!\w)(?! (?:is |was |of )?\d)",
    re.IGNORECASE,
)
# A description of the patient, as opposed to the name of a sign, starts a statement of its own after a comma.
_DESCRIPTION = re.compile(r"(?!vomiting|grunting|indrawing)\w+(?:ed|ic|ile|sy|ive|ous|less|able|ing)\b|not\b|can", re.I)

Span = tuple[int, int]


def scopes(sentence: str, spans: Sequence[Span], inherited: Scope = Scope.ASSERTED) -> Iterator[Scope]:
    """The scope of each span. Spans are in order, and cues inside them, as in "not feeding", do not count."""
    events = list(_events(sentence, spans))
    listed = _lists_closed_by_or([kind for kind, _, _ in events])
    # Each open scope says whether it runs on past commas.
    opened = dict.fromkeys(inherited, True)
    last, joint = 0, ""
    for at, (kind, start, end) in enumerate(events):
        if kind == "span":
            unjoined = joint == "span" and start - last < 4 and start >= last
            restart = joint in ("comma", "and") and not listed[at] and _DESCRIPTION.match(sentence, start)
            if unjoined or restart or start - last > _REACH:
                _close(opened, _NEAR)
            if unjoined and not opened.get(Scope.OTHER_PERSON) and sentence[start].isupper():
                _close(opened, Scope.OTHER_PERSON)
            scope = Scope.ASSERTED
            for each in opened:
                scope |= each
            if time := _TIME_AFTER.match(sentence, end):
                scope |= Scope.LONG_AGO if time[1] else Scope.DAYS_AGO
            yield scope
        elif kind in _OPENS:
            # "Yesterday, T 39" and "FHx: TB, HIV" cover what follows; a time that ends a clause covers nothing more.
            heading = sentence[end : end + 1] == ":" or (kind == "days_ago" and start == 0)
            opened[_OPENS[kind]] = kind in _COVER_LISTS or heading or opened.get(_OPENS[kind], False)
            if kind == "denies" and re.search("(?i)h", sentence[start:end]):
                opened[Scope.HISTORY] = True
        elif kind == "now":
            opened.clear()
        elif kind == "turn":
            supposed = opened.get(Scope.SUPPOSED) and sentence[start:end].lower() not in ("but", "however")
            _close(opened, ~Scope.SUPPOSED if supposed else ~Scope.ASSERTED)
        elif kind in ("link", "skip"):
            _close(opened, _NEAR)
        elif kind in ("comma", "and"):
            ended = _NEAR if kind == "and" else ~Scope.ASSERTED
            for scope in [scope for scope, runs_on in opened.items() if scope & ended and not runs_on]:
                if not (scope & _NEAR and listed[at]):
                    del opened[scope]
        last, joint = max(last, end), kind


def heading_scope(line: str) -> Scope:
    """The scope that a line such as "Family history:" gives to the lines under it."""
    scope = Scope.ASSERTED
    for cue in _CUE.finditer(line):
        scope |= _OPENS.get(cue.lastgroup or "", Scope.ASSERTED)
    return scope


def _close(opened: dict[Scope, bool], ended: Scope) -> None:
    for scope in [scope for scope in opened if scope & ended]:
        del opened[scope]


def _events(sentence: str, spans: Iterable[Span]) -> Iterator[tuple[str, int, int]]:
    cues = _CUE.finditer(sentence)
    cue = next(cues, None)
    covered = 0
    for start, end in (*spans, (len(sentence) + 1, 0)):
        while cue and cue.start() < start:
            if cue.start() >= covered:
                yield cue.lastgroup or "", *cue.span()
            cue = next(cues, None)
        if end:
            yield "span", start, end
            covered = max(covered, end)


def _lists_closed_by_or(kinds: Sequence[str]) -> list[bool]:
    """For each event, whether only list items lie between it and an "or", as in "no fever, cough or sputum"."""
    listed, ahead = [], False
    for kind in reversed(kinds):
        ahead = kind == "or" or (ahead and kind in ("span", "comma", "slash"))
        listed.append(ahead)
    return listed[::-1]

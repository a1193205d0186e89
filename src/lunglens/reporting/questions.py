"""What a question asks about."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache

from lunglens.findings import display_name
from lunglens.reporting.glossary import glossary


class Topic(StrEnum):
    SUMMARY = auto()
    PRESENCE = auto()
    WHERE = auto()
    EXTENT = auto()
    CERTAINTY = auto()
    WHY = auto()
    SEVERITY = auto()
    NEXT = auto()
    TESTS = auto()
    TREATMENT = auto()
    DOSE = auto()
    PRECAUTIONS = auto()
    REFERRAL = auto()
    PATIENT = auto()
    MISSING = auto()
    LIMITS = auto()
    OTHER_DISEASE = auto()
    ORGANISM = auto()
    CHANGE = auto()
    OUTLOOK = auto()
    MODEL = auto()
    SOURCES = auto()
    GENERAL = auto()
    HELP = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Question:
    """`findings` are those that it names or inherits. `details` are the patient's fields, or a glossary entry."""

    topic: Topic
    findings: tuple[str, ...] = ()
    details: tuple[str, ...] = ()


_FINDINGS = {
    "pneumonia": r"pn?[eu]+m[oa]nia\w*|consolidat\w+|opacit\w+|infiltrat\w+|chest infection|lrti",
    "tuberculosis": r"tuberc\w+|p?tb",
    "covid19": r"covid\w*|corona\w*|sars\w*",
    "aspergillosis": r"asperg\w+|fung\w+|mou?ld",
}
_FIELDS = {
    "temperature": r"temp|temperature|fever\w*|a?febrile|pyrexi\w+",
    "heart_rate": r"heart rate|pulse|hr|tachycard\w+",
    "breathing_rate": r"(breathing|resp\w*) rate|rr|tachypn\w+",
    "spo2": r"sp[o0]2|sats?|saturations?|oxygen level|o2|hypox\w+",
    "blood_pressure": r"blood pressure|bp|hypotens\w+|systolic|diastolic",
    "age": r"how old|age",
    "sex": r"sex|gender|male|female",
    "urea": r"urea|bun",
    "hiv": r"hiv",
    "confusion": r"confus\w+",
    "pregnant": r"pregnant",
    "penicillin_allergy": r"allerg\w+",
    "cough": r"cough\w*",
    "danger_signs": r"danger signs?",
}
_PRONOUN = r"he|she|his|her|him|they|their|my|i|this|here|patient|patient's"

# The first topic whose pattern is found wins, so narrow topics come before broad ones.
_TOPICS = {
    Topic.HELP: r"^(hi|hello|hey|help|thanks?|thank you|ok|okay)$|what can (you|i) (do$|ask|answer)",
    Topic.DOSE: r"dos(e|es|age|ing)|mg|how (long|many (days|weeks|months)).*(take|give|treat\w*|antibiotics?|course)"
    r"|duration|how (much|often).*(give|take|amoxi\w+)",
    Topic.OUTLOOK: r"surviv\w+|die|dying|fatal|prognosis|recover\w*|outlook|mortality|get better|life expectancy",
    Topic.CHANGE: r"compar\w+|(previous|prior|earlier|last|old|yesterday's) (film|x ?ray|cxr|image|study|one|week|month|time)"
    r"|(worse|better) than|improv\w+|progress\w*|worsen\w*|(getting|got|any) (worse|better)|changed|since|is (it|this) new",
    Topic.OTHER_DISEASE: r"pneumothora\w+|effusions?|fluid (in|on|around)|fractur\w+|ribs?|broken|cancer\w*|tumou?r\w*"
    r"|malignan\w+|mass|masses|nodules?|metasta\w+|cardiomegaly|heart(?! rate)|o?edema|emphysema|copd|asthma|fibrosis"
    r"|embol\w+|collapse\w*|atelectasis|cavit\w+|tubes?|catheter|lymph\w*|hilar|mediastin\w+|bronchi\w+|abscess"
    r"|empyema|pacemaker|foreign body|sarcoid\w*|silicosis|diaphragm|bones?|spine",
    Topic.ORGANISM: r"bacteri\w+|viral(?! test)|virus|organism|pathogen|germ|bug",
    Topic.MISSING: r"missing (data|info\w*|values?|facts?)|(info\w*|data|values?|vitals|facts?|what)('s| is| are) missing"
    r"|(else|info\w*|data|details) .*you need",
    Topic.LIMITS: r"miss|missed|overlook\w*|limit\w*|blind spots?"
    r"|what.*(not|n't|cannot) (you )?(be )?(check|assess|look|see|detect|cover|exclud|evaluat|rule)\w*",
    Topic.SOURCES: r"guidelines?|sources?|references?|citations?",
    Topic.MODEL: r"(which|what) (ai )?(model|algorithm|software|version|network)|trained|who (read|wrote|made|are you)",
    Topic.PRECAUTIONS: r"contagious|infectious|isolat\w+|precautions?|masks?|ppe|contacts|family|household|catch|quarantine"
    r"|transmi\w+|infect others|spread (it|to)|infection control|come back|return|safety net\w*|(watch|look) out"
    r"|warning signs|protect\w*|side room",
    Topic.TESTS: r"tests?|testing|tested|confirm|sputum|cultures?|investigat\w+|work ?up|bloods|blood work|labs?|ct"
    r"|scan|gene ?xpert|xpert|pcr|swab|order",
    Topic.REFERRAL: r"refer\w*|specialist|special[i]?ty|consult\w*|clinic|admit\w*|admission|hospital\w*|home|discharg\w+"
    r"|[io][nu]t?patient|icu|intensive care|urgen\w+|emergency|how (soon|quickly)|wait|transfer\w*|department"
    r"|who should|send (him|her|them)",
    Topic.TREATMENT: r"treat\w*|antibiotics?|abx|drugs?|medic(ine|ation)s?|meds|therapy|prescri\w+|amoxi\w+|\w+mycin"
    r"|\w+cillin|\w+cycline|cef\w+|steroids?|antifungals?|(give|needs?|start) (\w+ )?oxygen|cure|regimen|should (i|we) give",
    Topic.CERTAINTY: r"sure|certain\w*|confiden\w+|probab\w+|likel\w+|chances?|odds|trust\w*|reliab\w+|rely|accura\w+"
    r"|false (positive|negative|alarm)|wrong(?! with)|mistaken?|auc|evidence(?! of)|validat\w+|sensitivity|specificity"
    r"|how good|definite\w*|believe",
    Topic.SEVERITY: r"sever\w+|serious\w*|how (bad|ill|sick|unwell)|dangerous|critical\w*|mild|moderate|cu?rb\w*|news2?"
    r"|stage|grade[d]?|scores?|risk|worr\w+|red flags?|stable|life threatening|(very|really|is (he|she|it)) (ill|sick|bad)",
    Topic.WHY: r"why|what (made|makes|led)|reason\w*|basis|based on|how (do|did|can) you (know|decide|tell)|justif\w+|how come",
    Topic.EXTENT: r"how (much|big|large|extensive|widespread|far|many zones)|extent|extensive|size|percent\w*|proportion|share",
    Topic.WHERE: r"where\w*|locat\w+|locali[sz]\w+|lobes?|zones?|sides?|sided|left|(the|or) right|right (lung|or)|bilateral\w*"
    r"|unilateral|both lungs|ap(ex|ices|ical)|bas(e|es|al)|upper|lower|which (lung|part|area|region)|site",
    Topic.NEXT: r"next|what now|now what|(should|do|shall|must|can) (i|we) do|to do|plan|manage\w*|recommend\w*|advi[cs]e"
    r"|action|follow ?up|proceed",
    Topic.PATIENT: "|".join([r"vitals?|observations|obs|history|symptoms|notes|about the patient", *_FIELDS.values()]),
    Topic.SUMMARY: r"summar\w+|findings?|(you|it|model) (find|see|found)|shows?|showing|diagnos\w+|impression|conclusion"
    r"|results?|wrong with|(ab)?normal\w*|fine|ok|okay|all right|alright|clear|healthy|report|going on|problem|verdict"
    r"|overview|infection|anything|interpret\w*|bottom line|(film|x ?ray|cxr|image|radiograph)",
}
_ABOUT_A_FINDING = (Topic.PRESENCE, Topic.WHERE, Topic.EXTENT, Topic.CERTAINTY, Topic.WHY)
_FROM_THE_RULES = (Topic.SEVERITY, Topic.NEXT, Topic.TESTS, Topic.TREATMENT, Topic.PRECAUTIONS, Topic.REFERRAL)
_NEXT_QUESTION = re.compile(r"\?|\band (?=(?:how|where|why|which|who|what (?!about))\b)")
_MAX_PARTS = 4


def understand(text: str, findings: Iterable[str], previous: Question | None = None) -> list[Question]:
    """Each question in the text. One that names no finding, or no topic, takes it from the one before."""
    parts = [part for part in map(_plain, _NEXT_QUESTION.split(text.lower())) if part] or [""]
    questions = []
    for part in parts[:_MAX_PARTS]:
        previous = _one(part, tuple(findings), previous)
        questions.append(previous)
    return [question for question in dict.fromkeys(questions) if question.topic is not Topic.UNKNOWN] or questions[:1]


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.replace("’", "'")))


def _has(pattern: str, text: str) -> bool:
    return bool(_compiled(pattern).search(text))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


def _one(text: str, findings: tuple[str, ...], previous: Question | None) -> Question:
    own = {name: re.escape(_plain(display_name(name).lower())) for name in findings if name != "abnormal"}
    named = tuple(name for name, pattern in (own | _FINDINGS).items() if _has(pattern, text))
    if entry := _general(text):
        return Question(Topic.GENERAL, named, (entry,))

    # A model's own finding, such as an effusion, must not be taken for a disease that it cannot see.
    rest = _compiled("|".join(own[name] for name in named if name not in _FINDINGS) or "$^").sub("it", text)
    topic = next((topic for topic, pattern in _TOPICS.items() if _has(pattern, rest)), None)
    if named and topic in (None, Topic.SUMMARY, Topic.LIMITS):
        elliptical = previous and previous.topic in _ABOUT_A_FINDING and _has("^and|^(what|how) about", text)
        return Question(previous.topic if previous and elliptical else Topic.PRESENCE, named)
    if topic is Topic.WHY and not named and previous and previous.topic in _FROM_THE_RULES and len(text.split()) <= 3:
        return Question(Topic.SEVERITY, previous.findings)
    if topic is None:
        return Question(Topic.UNKNOWN, previous.findings if previous else ())
    inherited = previous.findings if previous and topic is not Topic.SUMMARY else ()
    fields = tuple(name for name, pattern in _FIELDS.items() if topic is Topic.PATIENT and _has(pattern, text))
    return Question(topic, named or inherited, fields)


def _general(text: str) -> str | None:
    """The glossary entry for a question that is not about this patient."""
    for key, entry in glossary().items():
        if entry.asked_as and _has(entry.asked_as, text) and not _has(_PRONOUN, text):
            return key
        if not entry.term:
            continue
        term = f"(an? |the )?({entry.term})( 19| score)?"
        asks = rf"^(what('s| is| are)( exactly| meant by)?|define|explain|tell me about) (an? )?({entry.term})( 19| score)?$"
        if _has(asks, text) or _has(
            rf"{term} (mean|means|stand for|measure)|(meaning of|mean by|definition of) {term}", text
        ):
            return key
    return None

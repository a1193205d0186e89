"""Sentences of a note that were written knowing the answer.

A model that reads "confirmed COVID-19" or "right lower lobe consolidation" scores well and has learnt nothing, so such
sentences are removed in training and in reading alike. The vocabulary is English.
"""

import re

_DIAGNOSES = r"""
    \w{0,9}pneumon(?:ia|ic|itis)\w* | covid\w* | corona(?:virus\w*)? | sars\w* | (?:2019)?ncov | mers | tubercul\w*
    | (?:mdr|xdr|[empl])?tb | tbc | koch\w* | mycobact\w* | aspergill\w* | ards | acute\ respiratory\ distress
    | pneumocyst\w* | pcp | pjp | pneumococc\w* | streptococc\w* | staphylococc\w* | klebsiella | legionell\w*
    | mycoplasm\w* | chlamyd\w* | nocardi\w* | influenza\w* | h1n1 | varicella | e\.?\ ?coli | lrti | co-?infection
    | (?:chest|lung|pulmonary|viral|bacterial|fungal)\ infection | diagnos(?:is|ed)\ (?:as|was|is) | final\ diagnosis
    | impression | dx
"""
_TESTS = r"""
    (?:q?rt-?)?pcr | swabs? | (?:gene)?xpert | afb | acid.fast | smear | cultures? | galactomannan | antigen
    | tested\ (?:positive|negative) | nucleic\ acid | biops\w* | bronchoscop\w* | lavage
"""
_IMAGING = r"""
    x.?rays? | xr | cxrs? | radiogra\w* | radiolog\w* | roentgen\w* | films? | (?:hr)?ct | tomogra\w* | imag(?:es?|ing)
    | fig(?:ure)?s? | arrow(?:head)?s? | postero.?anterior | antero.?posterior | (?:ap|pa|lateral|frontal)\ views?
"""
_APPEARANCES = r"""
    opaci\w* | radiopa\w* | consolidat\w* | condensation | infiltra\w* | ground.?glass | ggos? | air.?\ ?space
    | bronchograms? | effusions? | pneumothora\w* | pneumomediastinum | cavit(?:y|ies|ary|ation\w*|ating)
    | \w{0,7}nodul\w* | atelecta\w* | reticul[ao]\w* | interstiti\w* | alveolar | parenchym\w* | thickenings?
    | (?:peri)?hil(?:ar|um|a|us) | costo.?(?:ph|f)renic | cardiomegaly | mediastin\w* | (?:hemi)?diaphragm\w* | carina
    | shadow\w* | haz(?:y|iness) | patchy | miliary | densit(?:y|ies) | \w{0,6}lucen\w* | silhouette | fissures?
    | subpleural | peribronch\w* | lobes? | lobar | lingula\w* | [rl][uml][lz] | projection | projected
    | (?:upper|mid|middle|lower)\ (?:lung\ )?(?:zones?|fields?) | lung\ (?:fields?|changes|lesions?|markings|mass\w*)
    | lungs?\ (?:are|is|were|was|appear|remain)\ clear | clear\ lungs | both\ lungs | (?:right|left)\ lung
    | (?:heart|cardiac)\ (?:size|contours?|outline) | heart\ (?:is\ )?(?:\w+ly\ )?(?:enlarged|increased)
    | normal\ (?:study|appearances?|chest) | no\ acute\ (?:cardio\w*|findings?) | (?:appropriately|well)\ positioned
"""
# One alternation of bounded words, so the time stays in step with the length of the note.
_GIVEAWAY = re.compile(rf"\b(?:{_DIAGNOSES}|{_TESTS}|{_IMAGING}|{_APPEARANCES})\b", re.IGNORECASE | re.VERBOSE)
_VERDICT = re.compile(
    r"(?:normal|abnormal|unremarkable|healthy|clear|no findings?|nad|positive|negative)\W*", re.IGNORECASE
)
# A full stop ends a sentence before a space or a capital, but not in 38.5, "Fig. 2" or "E. coli".
_BOUNDARY = re.compile(r"(?<=[.!?])(?<!\bE\.)(?<!\b[Ff]ig\.)(?:\s+|(?=[A-Z][a-z]))|\n")


def split_sentences(text: str) -> list[str]:
    return [sentence for part in _BOUNDARY.split(text) if (sentence := part.strip())]


def is_giveaway(sentence: str) -> bool:
    """Whether the sentence names a diagnosis, reports a test for one, or describes an image."""
    return bool(_GIVEAWAY.search(sentence) or _VERDICT.fullmatch(sentence))


def strip_giveaways(text: str) -> str:
    """The note without its giveaway sentences. A note that has none comes back unchanged."""
    sentences = split_sentences(text)
    kept = [sentence for sentence in sentences if not is_giveaway(sentence)]
    if len(kept) == len(sentences):
        return text
    return "".join(sentence + (" " if sentence[-1] in ".!?" else "\n") for sentence in kept).rstrip()

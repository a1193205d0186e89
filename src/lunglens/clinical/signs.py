"""Danger signs, and the words that people use for them."""

from enum import StrEnum


class DangerSign(StrEnum):
    """A sign that makes an illness severe at any age. Each value reads as words within a sentence."""

    CANNOT_DRINK = "unable to drink"
    VOMITS_EVERYTHING = "vomiting everything"
    CONVULSIONS = "convulsions"
    LETHARGY = "lethargy"
    REDUCED_CONSCIOUSNESS = "reduced consciousness"
    CYANOSIS = "cyanosis"
    GRUNTING = "grunting"
    STRIDOR = "stridor"
    APNOEA = "apnoea"
    RESPIRATORY_DISTRESS = "severe respiratory distress"
    ARDS = "ARDS"
    SEPSIS = "sepsis"
    SHOCK = "shock"
    UNSPECIFIED = "not specified"


_CANNOT = r"(?:unable to|inability to|not able to|cannot|can not|can'?t|won'?t|will not|refus(?:es|ing|ed|al) to)"

SIGN_WORDS: dict[DangerSign, str] = {
    DangerSign.CANNOT_DRINK: (
        rf"{_CANNOT} (?:(?:eat|feed) (?:or|and) )?"
        rf"(?:drink(?! (?:alcohol|milk|coffee))|(?:breast[ -]?)?feed|suck(?:le)?)"
        r"|(?:not|stopped) (?:eating (?:or|and) )?(?:drinking|(?:breast[ -]?)?feeding|sucking)"
        r"(?! (?:alcohol|beer|wine|much|well|enough|as|in|at (?:\d|age)|\d))|refus(?:es|ing) (?:all )?(?:feeds|fluids)"
    ),
    DangerSign.VOMITS_EVERYTHING: (
        r"(?:vomit(?:s|ing|ed)?|throw(?:s|ing) up) (?:everything|all(?! (?:night|day))|after (?:every|each))"
        rf"|persistent vomiting|{_CANNOT} keep (?:anything|fluids|feeds) down"
    ),
    DangerSign.CONVULSIONS: (
        r"convuls(?:ions?|ing|ed)|seiz(?:ures?(?! disorder)|ing)|(?:fitting|fitted|fits)(?! (?:with|the|a|an|for|in)\b)"
        r"|a fit(?! (?:of|and|\d|young|man|woman))|status epilepticus"
    ),
    DangerSign.LETHARGY: r"letharg(?:y|ic)|floppy|abnormally sleepy",
    DangerSign.REDUCED_CONSCIOUSNESS: (
        r"unconscious(?:ness)?|(?:un|not |barely )(?:responsive(?! to (?!pain|voice|stim))|a?rousable)"
        r"|coma(?:tose)?(?! sc)"
        r"|obtunded|stupor(?:ous)?|drows(?:y|iness)|somnolen(?:t|ce)|(?:difficult|hard) to (?:wake|a?rouse)"
        r"|(?:reduced|decreased|depressed|impaired|altered) (?:level of )?(?:consciousness|gcs)"
        r"|(?:gcs|glasgow coma sc(?:ale|ore))(?: of| was|:)? ?(?:[3-9]|1[0-3])(?:/15)?"
        r"|(?:only responds|responds only) to (?:pain|voice)|avpu:? ?[vpu]"
    ),
    DangerSign.CYANOSIS: (
        r"(?<!peripheral )(?<!peripherally )cyano(?:sis|sed|tic(?! heart))" r"|blue lips|lips (?:are )?blue"
    ),
    DangerSign.GRUNTING: r"grunt(?:ing|s)?",
    DangerSign.STRIDOR: r"stridor",
    DangerSign.APNOEA: (
        r"(?<!sleep )(?<!night )apno?e(?:as?|ic)|stopped breathing" r"|not breathing(?! (?:fast|well))|gasping"
    ),
    DangerSign.RESPIRATORY_DISTRESS: (
        r"severe (?:resp(?:iratory)? )?distress|(?<!chronic )resp(?:iratory)? (?:failure|arrest)"
        rf"|{_CANNOT} (?:speak|talk|complete|finish) (?:in )?(?:full |whole )?sentences"
    ),
    DangerSign.ARDS: r"ards|(?:acute|adult) respiratory distress syndrome",
    DangerSign.SEPSIS: (
        r"sepsis(?! (?:screen|work|six|bundle|pathway))" r"|septica?emia|septic(?! (?:screen|work|arth|shock|emb))"
    ),
    DangerSign.SHOCK: (
        r"septic shock|(?:bp|blood pressure) unrecordable|unrecordable (?:bp|blood pressure)"
        r"|(?<!electric )shock(?:ed(?! (?:by|to|at)))?"
    ),
}
"""Regular expressions, matched as whole words in any letter case."""

import re

import pytest
from hypothesis import given

from benchmarks.fact_check import Echo
from benchmarks.report_cases import case
from lunglens.reporting import ReportError, languages, report
from lunglens.reporting.catalogue import get_catalogue
from tests.reading.synthetic import make_reading
from tests.reporting.strategies import readings
from tests.reporting.wording import every_template


@pytest.mark.parametrize("language", [code for code in languages() if code != "en"])
def test_a_shipped_catalogue_is_complete_and_keeps_every_number(language):
    wording = get_catalogue(language).wording
    assert [template for template in every_template() if template not in wording] == []
    assert [
        one for one, other in wording.items() if not set(re.findall(r"\d+", one)) <= set(re.findall(r"\d+", other))
    ] == []


@given(readings())
def test_a_spanish_report_has_no_english_and_the_same_numbers(reading):
    english, spanish = report(reading), report(reading, language="es")
    for one, other in zip(english.sections, spanish.sections, strict=True):
        text = other.text.replace("The film could not be used.", "")
        assert not re.search(r"\b(the|is|and|to|of|not|with|years|months)\b", text, re.IGNORECASE)
        assert set(re.findall(r"[\d.]*\d", one.text)) <= set(re.findall(r"[\d.]*\d", other.text))


def test_spanish_names_the_side_and_says_who_translated_it():
    written = report(make_reading({"pneumonia": 0.9}, ["left_middle", "left_lower"]), language="es-MX")
    assert written.headline == "Hallazgos sugestivos de neumonía en las zonas media e inferior izquierdas."
    assert "modelo de lenguaje, sin revisión humana" in written.text
    assert '<html lang="es">' in written.html


def test_a_writer_is_not_used_where_its_text_cannot_be_checked():
    written = report(case("pneumonia"), Echo("Pneumonia is present."), "es")
    assert written.sections == report(case("pneumonia"), language="es").sections
    assert "solo se puede verificar en inglés" in written.author


def test_a_sites_catalogue_as_notepad_saves_it_leaves_its_gaps_in_english(tmp_path):
    path = tmp_path / "fr.toml"
    lines = ['language = "fr"', "[wording]", '"Findings" = "Résultats"', '"Conclusion" = ""']
    lines.append('"SpO2 is {spo2}, under 90%." = "La SpO2 est à {spo2}, sous 90%."')
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    text = report(case("refused"), language=path).text
    assert all(words in text for words in ("RÉSULTATS", "CONCLUSION", "La SpO2 est à 85%", "Give oxygen."))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'language = "fr"\n[wording]\n"Possible {finding}." = "Possible."', "same {slots}"),
        (b'language = "fr"\n[wording]\nFindings = 3', "is not text"),
        (b'language = "fr"\nand_before = 3\n[wording]', "needs a code"),
        (b"[wording]", "needs a code"),
        (b'language = "fr\xe9"', "UTF-8 TOML"),
    ],
)
def test_a_faulty_catalogue_is_refused_with_its_fault(tmp_path, content, words):
    (tmp_path / "x.toml").write_bytes(content)
    with pytest.raises(ReportError, match=re.escape(words)):
        get_catalogue(tmp_path / "x.toml")


def test_an_unknown_language_lists_the_known_ones():
    with pytest.raises(ReportError, match="Choose en, es"):
        report(case("clear"), language="../xx")

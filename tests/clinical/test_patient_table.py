import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.clinical import Patient, PatientTable
from lunglens.imaging import Header
from lunglens.tables import TableError


def table(text):
    return PatientTable.read(text.encode(), "ward.csv")


def spo2(patients, name, **tags):
    patient = patients.match(name, Header(**tags))
    return patient and patient.spo2


def test_a_ward_list_as_it_is_kept():
    patients = table(
        "Ward 3, March\n\nFile name;Age (months);Gender;Temp (°F);"
        "Resp. rate;O2 sats (%);BP;HIV status;Bed;History;Comments\n"
        "Films\\007.PNG;9;girl;101,3;55;88% on 2L;90/60;neg;4;cough;no fever\n"
    )
    assert patients.match("/data/films/007.png", None) == Patient(
        age=0.75,
        sex="F",
        temperature=38.5,
        breathing_rate=55,
        spo2=88,
        on_oxygen=True,
        blood_pressure="90/60",
        hiv=False,
        notes="cough\n\nno fever",
    )
    assert patients.ignored == ("Bed",)


@pytest.mark.parametrize(
    ("row", "film", "fits"),
    [
        ("a.png", "x/y/a.png", True),
        ("a", "x/a.png", True),
        ("C:\\x\\y\\a.png", "y/a.png", True),
        ("x/a.png", "a.png", True),
        ("./é.png", "e\u0301.png", True),
        ("1.2.3", "1.2.3.dcm", True),
        ("1.2.3", "1.2.3.4", False),
        ("x/a.png", "y/a.png", False),
        ("w/x/a.png", "v/x/a.png", False),
        ("a.png", "ba.png", False),
        ("a.png", "a.jpg", False),
        ("7", "007.png", False),
    ],
)
def test_which_paths_fit(row, film, fits):
    assert spo2(table(f"file,spo2\n{row},90\n"), film) == (90 if fits else None)


def test_the_fuller_path_wins():
    patients = table("file,spo2\nIM1,90\nb/IM1,91\n")
    assert [spo2(patients, "a/IM1"), spo2(patients, "b/IM1")] == [90, 91]


def test_a_row_that_fits_two_films_is_given_to_neither():
    patients = table("file,spo2\nIM1,90\n")
    patients.expect(["a/IM1", "b/IM1"])
    for name in ("a/IM1", "b/IM1"):
        with pytest.raises(TableError, match=r"row 2: 'IM1' fits both .* Write the folder"):
            patients.match(name)


def test_the_header_settles_which_of_two_like_names_is_meant():
    patients = table("file,MRN,spo2\nIM1,A,90\nIM1,B,91\n")
    assert [spo2(patients, "x/IM1", patient_id="B"), spo2(patients, "y/IM1", patient_id="A")] == [91, 90]


def test_repeated_rows_must_agree():
    assert spo2(table("file,spo2\na,90\na,90%\n"), "a") == 90
    with pytest.raises(TableError, match="row 3: it and row 2 both fit 'a', and they differ"):
        spo2(table("file,spo2\na,90\na,97\n"), "a")


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"patient_id": "P2"}, "patient id"),
        ({"patient_name": "Diaz^Eva"}, "patient name"),
        ({"birth_date": "1980-04-14"}, "birth date"),
    ],
)
def test_a_header_that_shows_another_person_is_an_error(tags, words):
    patients = table("file,patient id,patient name,DOB,spo2\na,P1,Ana Díaz,13/04/1980,90\n")
    assert spo2(patients, "a", patient_id="P1", patient_name="DIAZ^ANA^MARIA", birth_date="1980-04-13") == 90
    with pytest.raises(TableError, match=f"header has another {words}"):
        spo2(patients, "a", **tags)


def test_ids_match_exactly_and_blanks_match_nothing():
    patients = table("patient_id,spo2\n007,90\n,91\nunknown,92\n")
    assert [spo2(patients, "a", patient_id=tag) for tag in ("007", "7", None, " ", "UNKNOWN")] == [90, *[None] * 4]
    assert patients.unused() == (3, 4)


def test_a_row_about_one_study_is_not_used_for_the_patients_other_films():
    patients = table("patient_id,accession,file,spo2\nP1,A1,,90\nP2,,a.dcm,91\n")
    assert spo2(patients, "x", patient_id="P1", accession="A1") == 90
    assert spo2(patients, "x", patient_id="P1", accession="A2") is None
    assert spo2(patients, "x", patient_id="P1") is None
    assert spo2(patients, "b.dcm", patient_id="P2") is None


def test_visits_are_told_apart_by_date():
    patients = table("patient_id,date,spo2\nP1,01/02/2024,90\nP1,13/02/2024,97\n")
    days = ("2024-02-01", "2024-02-13", "2024-01-02")
    assert [spo2(patients, "x", patient_id="P1", study_date=day) for day in days] == [90, 97, None]
    with pytest.raises(TableError, match="may or may not be the day"):
        spo2(table("patient_id,date,spo2\nP1,01/02/2024,90\n"), "x", patient_id="P1", study_date="2024-02-01")


def test_age_from_a_date_of_birth_or_from_two_columns():
    assert table("file,dob\na,3 Mar 1959\n").match("a", Header(study_date="2024-03-03")).age == pytest.approx(
        65, abs=0.01
    )
    assert table("file,age months,age years\na,6,2\n").match("a").age == 2.5
    assert table("file,age,age months\na,0,9\n").match("a").age == 0.75


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("file,SpO2\na,95\nb,190\n", "ward.csv, row 3, column 'SpO2': '190' is not possible"),
        ("file,sbp,dbp\na,80,120\n", "row 2, column 'dbp': 80/120 is not possible"),
        ("age,spo2\n4,95\n", "needs a column named file, accession or patient_id"),
        ("file,label\na,1\n", "has no column such as age"),
    ],
)
def test_errors(text, words):
    with pytest.raises(TableError, match=words):
        table(text)


PATHS = st.lists(st.sampled_from(["a", "b", "1"]), min_size=1, max_size=3).map("/".join)


@given(st.lists(PATHS, min_size=1, max_size=8, unique=True), st.integers(1, 3))
def test_no_film_gets_the_row_of_another(films, kept):
    films = [f"root/in/{film}" for film in films]
    rows = "".join(f"{'/'.join(film.split('/')[-kept:])},{90 + at}\n" for at, film in enumerate(films))
    patients = table(f"file,spo2\n{rows}")
    patients.expect(films)
    for at, film in enumerate(films):
        try:
            assert spo2(patients, film) == 90 + at
        except TableError as error:
            assert "fit" in str(error)


def test_a_total_under_the_rows_is_no_patient():
    patients = table("file,spo2\na,9.0E+01\nb,95\nTotal,185\n")
    assert (len(patients), spo2(patients, "a")) == (2, 90)

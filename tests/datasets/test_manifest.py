import math

import openpyxl
import pytest

from lunglens.datasets import load_dataset
from lunglens.findings import LungLensError
from tests.datasets.phantoms import film, save, touch


@pytest.fixture
def load(tmp_path):
    touch(tmp_path, "films/a.png", "films/b.png", "films/c.png")

    def load_text(text, **options):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return load_dataset(tmp_path / "labels.csv", **options)

    return load_text


def labels(dataset, finding):
    return [None if math.isnan(label) else label for label in dataset.table[finding]]


def test_a_table_as_a_european_spreadsheet_saves_it(load, tmp_path):
    dataset = load(
        "Chest study 2024;;;;;;\n\nFileName;PatientID;Set;Age (years);Gender;Pneumonia?;COVID-19\n"
        "C:\\Users\\ana\\study\\films\\a.png;007;Training;54,5;female;Yes;no\n"
        "films\\B.PNG;7;Validation;9m;M;no;\n"
        "c;;TEST;;;n/a;uncertain\n"
    )
    table = dataset.table
    assert list(table["image"]) == [str(tmp_path / "films" / f"{name}.png") for name in "abc"]
    assert list(table["patient"][:2]) == ["007", "7"]
    assert list(table["patient_known"]) == [True, True, False]
    assert list(table["split"]) == ["train", "val", "test"]
    assert list(table["age"][:2]) == [54.5, 0.75]
    assert list(table["sex"]) == ["F", "M", ""]
    assert (dataset.findings, dataset.classes) == (("pneumonia", "covid19"), None)
    assert (labels(dataset, "pneumonia"), labels(dataset, "covid19")) == ([1, 0, None], [0, None, None])


def test_a_workbook_that_dropped_the_zeros_of_file_names(tmp_path):
    touch(tmp_path, "films/0012.png", "films/0120.png")
    book = openpyxl.Workbook()
    for row in (["Results"], ["ID", "TB"], [12, True], [120, False]):
        book.active.append(row)
    book.save(tmp_path / "results.xlsx")
    dataset = load_dataset(tmp_path)
    assert [path[-8:] for path in dataset.table["image"]] == ["0012.png", "0120.png"]
    assert labels(dataset, "tuberculosis") == [1, 0]


def test_one_class_column_gives_classes_and_findings(load):
    dataset = load("image,Diagnosis\na.png,NORMAL\nb.png,Viral Pneumonia\nc.png,COVID-19\n")
    assert dataset.classes == ("covid19", "normal", "viral_pneumonia")
    assert labels(dataset, "abnormal") == [0, 1, 1]
    assert labels(dataset, "pneumonia") == [0, 1, None]
    assert labels(dataset, "covid19") == [0, 0, 1]


@pytest.mark.parametrize("words", [("TB+", "TB-"), ("TB", "Non-TB"), ("TB positive", "TB negative"), ("tb", "no TB")])
def test_a_denied_class_is_negative_but_not_normal(load, words):
    dataset = load(f"image,label\na.png,{words[0]}\nb.png,{words[1]}\n")
    assert dataset.findings == ("tuberculosis",)
    assert labels(dataset, "tuberculosis") == [1, 0]


def test_a_column_that_lists_several_findings(load):
    dataset = load('image,labels\na.png,"Pneumonia, Effusion"\nb.png,No Finding\nc.png,\n')
    assert dataset.classes is None
    assert [labels(dataset, name) for name in ("abnormal", "pneumonia", "effusion")] == [[1, 0, None]] * 3


def test_only_findings_are_taken_for_findings(load):
    dataset = load("image,name,normal,smoker,mass,finding_silicosis\na.png,Ana,1,yes,61,0\nb.png,Bo,0,no,80,1\n")
    assert set(dataset.findings) == {"abnormal", "silicosis"}
    assert labels(dataset, "abnormal") == [0, 1]
    assert list(dataset.table["original_name"]) == ["Ana", "Bo"]
    assert list(dataset.table["smoker"]) == ["yes", "no"]
    assert "finding_smoker" in dataset.notes[0]


def test_a_nameless_yes_no_label_is_not_guessed_to_be_a_disease(load):
    dataset = load("image,label\na.png,1\nb.png,0\n")
    assert dataset.findings == ("label",)
    assert "does not say what it marks" in dataset.notes[0]


def test_rows_of_pixel_boxes_become_one_image(load, tmp_path):
    save(tmp_path / "films/a.png", film(0).resize((200, 400)))
    dataset = load("image,pneumonia,x,y,width,height\na.png,1,20,40,100,100\nb.png,0,,,,\na.png,1,0,0,50,200\n")
    assert list(dataset.table["boxes"]) == [[[0.1, 0.1, 0.5, 0.25], [0, 0, 0.25, 0.5]], []]


def test_one_value_spelled_in_several_ways(load):
    table = load("image,patient,site,age\na.png,7,São Paulo,5.45E+01\nb.png,7.0,SA\u0303O PAULO.,54.5\n").table
    assert table[["patient", "source", "age"]].values.tolist() == [["7", "São Paulo", 54.5]] * 2


def test_a_lateral_view_is_not_frontal(load):
    table = load("image,view,age_months\na.png,AP Supine,18\nb.png,LL,\nc.png,pa,\n").table
    assert list(table["view"]) == ["AP", "LATERAL", "PA"]
    assert list(table["kind"]) == ["frontal", "lateral", "frontal"]
    assert table["age"][0] == 1.5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("image,pneumonia\na.png,1\nb.png,maybe\n", "row 3, column 'pneumonia': 'maybe' is neither yes nor no"),
        ("image,split\na.png,train\nb.png,tets\n", "row 3, column 'split': 'tets' is not one of train"),
        ("image,age\na.png,old\n", "row 2, column 'age'"),
        ("image,age\na.png,412\n", "row 2, column 'age'"),
        ("image,pneumonia\na.png,1\nz.png,0\ny.png,0\n", "row 3.*no image 'z.png'.*1 more"),
        ("image,pneumonia\na.png,1\n,0\n", "row 3.*no image is named"),
        ("image,pneumonia\na.png,1\nb.png,-1\n", "row 3.*-1 could mean no or uncertain"),
        ('image,boxes\na.png,"[[10, 10, 50, 50]]"\n', "row 2.*fractions"),
        ("image,tb,tuberculosis\na.png,1,0\n", "both label tuberculosis"),
        ("age,pneumonia\n3,1\n", "no column of image files"),
        ("image,pneumonia\n", "no rows"),
    ],
)
def test_errors_name_the_row_and_the_cause(load, text, words):
    with pytest.raises(LungLensError, match=words):
        load(text)


def test_a_missing_image_can_be_left_for_the_audit(load):
    assert len(load("image\na.png\nz.png\n", missing_ok=True)) == 2
    with pytest.raises(LungLensError, match="no image"):
        load("image\nz.png\n", missing_ok=True)


def test_a_name_that_fits_two_files_is_not_guessed(load, tmp_path):
    touch(tmp_path, "more/a.png", "masks/b.png")
    with pytest.raises(LungLensError, match=r"row 2.*films/a\.png or more/a\.png"):
        load("image\na.png\n")
    assert list(load("image\nD:\\x\\more\\a.png\nb.png\n").table["image"]) == [
        str(tmp_path / "more" / "a.png"),
        str(tmp_path / "films" / "b.png"),
    ]


def test_a_file_gone_from_its_folder_is_not_taken_from_the_next(load, tmp_path):
    touch(tmp_path, "more/z.png")
    with pytest.raises(LungLensError, match="no image"):
        load("image\nmore/c.png\n")

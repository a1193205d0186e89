import subprocess
import sys

import numpy as np
import pydicom
import pytest

from lunglens.datasets import DatasetError, load_dataset
from tests.datasets.phantoms import touch
from tests.reading.spotter import save_dicom


def column(dataset, name):
    return dict(zip(dataset.table["name"], dataset.table[name], strict=True))


@pytest.fixture(scope="module")
def write_dicom(chest_film):
    header = pydicom.dcmread(chest_film)
    header.Rows, header.Columns, header.PixelData = 500, 1000, bytes(8)

    def write(path, **tags):
        header.update({"PatientAge": "061Y", "PatientSex": "M", "ViewPosition": "AP", **tags})
        path.parent.mkdir(parents=True, exist_ok=True)
        header.save_as(path)

    return write


def test_class_folders_in_any_letter_case(tmp_path):
    touch(tmp_path, "Train/NORMAL/a.png", "Train/Covid-19/b.JPG", "VALID/normal/c.png", "test/TB/images/d.jpeg")
    touch(tmp_path, "Train/NORMAL/._a.png", "Train/NORMAL/Thumbs.db", "__MACOSX/Train/x.png", "test/TB/masks/d.png")
    dataset = load_dataset(tmp_path)
    assert dataset.classes == ("covid19", "normal", "tuberculosis")
    assert sorted(zip(dataset.table["split"], dataset.table["class"], strict=True)) == [
        ("test", "tuberculosis"),
        ("train", "covid19"),
        ("train", "normal"),
        ("val", "normal"),
    ]
    assert dataset.table["patient"].is_unique


def test_folders_of_sources_classes_and_patients(tmp_path):
    touch(
        tmp_path, "north/normal/patient7/1.png", "north/silicosis/patient8/study1/1.png", "south/normal/patient7_2.png"
    )
    table = load_dataset(tmp_path).table
    assert list(table["source"]) == ["north", "north", "south"]
    assert list(table["class"]) == ["normal", "silicosis", "normal"]
    assert list(table["patient"]) == ["patient7", "patient8", "patient7"]


def test_unfamiliar_classes_and_no_classes(tmp_path):
    touch(tmp_path, "a/wrapper/sain/1.png", "a/wrapper/malade/1.png", "b/1.png", "c/yes/1.png", "c/no/1.png")
    assert load_dataset(tmp_path / "a").classes == ("malade", "sain")
    assert load_dataset(tmp_path / "b").findings == ()
    assert column(load_dataset(tmp_path / "c"), "label") == {"no/1.png": 0, "yes/1.png": 1}


def test_dicom_headers_fill_the_blanks(tmp_path, write_dicom):
    write_dicom(tmp_path / "normal/IM1", PatientID="H-0042")
    write_dicom(tmp_path / "pneumonia/2.dcm", PatientID="ANONYMOUS", ViewPosition="LL")
    table = load_dataset(tmp_path).table
    assert table.loc[0, ["patient", "age", "sex", "view"]].tolist() == ["H-0042", 61, "M", "AP"]
    assert table.loc[1, ["patient_known", "kind"]].tolist() == [False, "lateral"]


def test_kermany_with_its_inner_copy(tmp_path):
    names = ["train/PNEUMONIA/person1_bacteria_1.jpeg", "train/PNEUMONIA/person1_virus_6.jpeg"]
    names += ["test/NORMAL/IM-0115-0001.jpeg", "val/NORMAL/NORMAL2-IM-0115-0001-0002.jpeg"]
    touch(tmp_path / "chest_xray", *names, *(f"chest_xray/{name}" for name in names))
    for folder in (tmp_path, tmp_path / "chest_xray"):
        dataset = load_dataset(folder)
        assert list(dataset.table["patient"]) == ["IM-0115", "person1", "person1", "NORMAL2-IM-0115"]
        assert list(dataset.table["pathogen"]) == ["", "bacterial", "viral", ""]
        assert list(dataset.table["pneumonia"]) == [0, 1, 1, 0]
        assert "4 images are left out" in dataset.notes[0]


def test_rsna_counts_images_and_not_boxes(tmp_path, write_dicom):
    for name in "abc":
        write_dicom(tmp_path / f"stage_2_train_images/{name}.dcm")
    (tmp_path / "stage_2_train_labels.csv").write_text(
        "patientId,x,y,width,height,Target\na,,,,,0\nb,100,100,200,50,1\nb,500,0,100,250,1\nc,,,,,0\nd,,,,,0\n"
    )
    (tmp_path / "stage_2_detailed_class_info.csv").write_text(
        "patientId,class\na,Normal\nb,Lung Opacity\nb,Lung Opacity\nc,No Lung Opacity / Not Normal\n"
    )
    (tmp_path / "stage_2_sample_submission.csv").write_text("patientId,PredictionString\nz,0.5 0 0 100 100\n")
    dataset = load_dataset(tmp_path)
    table = dataset.table
    assert table[["patient", "pneumonia", "abnormal"]].values.tolist() == [["a", 0, 0], ["b", 1, 1], ["c", 0, 1]]
    assert table["boxes"][1] == [[0.1, 0.2, 0.2, 0.1], [0.5, 0, 0.1, 0.5]]
    assert set(table["age"]) == {61}
    assert "name films and not people" in dataset.notes[0] and "images are not here" in dataset.notes[1]


def test_nih(tmp_path):
    touch(tmp_path, "images_001/images/00000001_000.png", "images_001/images/00000001_001.png")
    touch(tmp_path, "images_002/images/00000002_000.png")
    (tmp_path / "Data_Entry_2017_v2020.csv").write_text(
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,"
        "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],\n"
        "00000001_000.png,Pneumonia|Pleural_Thickening,0,1,058Y,M,PA,2682,2749,0.143,0.143,\n"
        "00000001_001.png,Mass,1,1,412,M,AP,2682,2749,0.143,0.143,\n"
        "00000002_000.png,No Finding,0,2,81,F,PA,2500,2048,0.171,0.171,\n"
    )
    (tmp_path / "BBox_List_2017.csv").write_text(
        "Image Index,Finding Label,Bbox [x,y,w,h],,,\n00000001_000.png,Pneumonia,256,512,128,256,,,\n"
    )
    (tmp_path / "test_list.txt").write_text("00000002_000.png\n")
    dataset = load_dataset(tmp_path)
    table = dataset.table
    assert set(dataset.findings) == {"abnormal", "mass", "pleural_thickening", "pneumonia"}
    assert table[["patient", "split", "pneumonia", "abnormal"]].values.tolist() == [
        ["nih-1", "train", 1, 1],
        ["nih-1", "train", 0, 1],
        ["nih-2", "test", 0, 0],
    ]
    assert table["age"].fillna(-1).tolist() == [58, -1, 81]
    assert table["boxes"][0] == [[0.25, 0.5, 0.125, 0.25]]


def test_shenzhen_and_montgomery(tmp_path):
    touch(tmp_path, "China/CXR_png/CHNCXR_0001_0.png", "China/CXR_png/CHNCXR_0327_1.png")
    touch(tmp_path, "Montgomery/CXR_png/MCUCXR_0104_1.png", "Montgomery/ManualMask/leftMask/MCUCXR_0104_1.png")
    touch(tmp_path, "China/ClinicalReadings/CHNCXR_0001_0.txt", "Montgomery/ClinicalReadings/MCUCXR_0104_1.txt")
    (tmp_path / "China/ClinicalReadings/CHNCXR_0001_0.txt").write_text("female 45yrs\nnormal")
    (tmp_path / "Montgomery/ClinicalReadings/MCUCXR_0104_1.txt").write_text("Patient's Sex: M \nPatient's Age: 027Y\n")
    table = load_dataset(tmp_path).table.fillna(-1)
    assert table[["source", "patient", "tuberculosis", "sex", "age"]].values.tolist() == [
        ["shenzhen", "CHNCXR_0001", 0, "F", 45],
        ["shenzhen", "CHNCXR_0327", 1, "", -1],
        ["montgomery", "MCUCXR_0104", 1, "M", 27],
    ]


def test_a_table_for_each_split(tmp_path):
    touch(tmp_path, "a.png", "b.png")
    (tmp_path / "train.csv").write_text("file,pneumonia\na.png,1\n")
    (tmp_path / "test.csv").write_text("file,pneumonia\nb.png,0\n")
    assert column(load_dataset(tmp_path), "split") == {"a.png": "train", "b.png": "test"}
    (tmp_path / "second reader.csv").write_text("file,pneumonia\nb.png,1\n")
    with pytest.raises(DatasetError, match=r"several tables.*second reader\.csv"):
        load_dataset(tmp_path)


def test_a_table_of_patients_beside_class_folders(tmp_path):
    touch(tmp_path, "normal/a.png", "pneumonia/b.png")
    (tmp_path / "patients.csv").write_text("file,patient\na.png,1\nb.png,2\n")
    assert load_dataset(tmp_path).table[["patient", "pneumonia"]].values.tolist() == [["1", 0], ["2", 1]]


@pytest.mark.parametrize(("name", "words"), [("nowhere", "no file or folder"), ("a.zip", "unpack"), (".", "no images")])
def test_what_is_no_data_set(tmp_path, name, words):
    touch(tmp_path, "a.zip")
    with pytest.raises(DatasetError, match=words):
        load_dataset(tmp_path / name)


def test_importing_stays_light():
    code = "import sys, lunglens.datasets; print({'sklearn', 'scipy', 'matplotlib', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_real_manifest(data_folder):
    dataset = load_dataset(data_folder)
    assert dataset.findings == ("abnormal", "pneumonia", "tuberculosis", "covid19")
    assert dataset.table["image"].is_unique
    assert dataset.table.groupby("patient")["split"].nunique().max() == 1


def labels_by_class(folder, finding, *classes):
    touch(folder, *(f"{name}/a.png" for name in classes))
    dataset = load_dataset(folder)
    return dataset.table.set_index("source_label")[finding].fillna(-1)[list(classes)].tolist(), dataset.notes


def test_a_class_that_may_be_the_disease_is_no_control_for_it(tmp_path):
    classes = ("TB", "Old TB", "Sick non-TB", "NAD", "Unlabelled")
    assert labels_by_class(tmp_path / "a", "tuberculosis", *classes)[0] == [1, -1, 0, 0, -1]
    assert labels_by_class(tmp_path / "a", "abnormal", *classes)[0] == [1, 1, 1, 0, -1]
    assert labels_by_class(tmp_path / "b", "pneumonia", "Viral Pneumonia", "Lung_Opacity", "Normal")[0] == [1, -1, 0]


@pytest.mark.parametrize(
    "folders",
    [
        ("TB/positive", "TB/negative"),
        ("TB/yes", "TB/no"),
        ("TB/1", "TB/0"),
        ("1_TB", "0_normal"),
        ("TB Chest X-rays", "Normal Chest X-rays"),
        ("Pulmonary TB", "Negative"),
        ("TB/0", "normal/1"),
        ("TB", "No evidence of TB"),
    ],
)
def test_cases_and_controls_as_people_name_their_folders(tmp_path, folders):
    touch(tmp_path, f"{folders[0]}/ill.png", f"{folders[1]}/well.png")
    dataset = load_dataset(tmp_path)
    labels = dict(zip(dataset.table["image"].str[-7:], dataset.table["tuberculosis"], strict=True))
    assert labels == {"ill.png": 1, "ell.png": 0} and not dataset.notes


@pytest.mark.parametrize(
    ("headings", "rows", "column", "expected"),
    [
        ("Train/Test", ("train", "test"), "split", ["train", "test"]),
        ("Final diagnosis", ("TB", "normal"), "tuberculosis", [1, 0]),
        ("TB result", ("MTB detected", "Not detected"), "tuberculosis", [1, 0]),
        ("age,Age unit", ("30,months", "8,years"), "age", [2.5, 8]),
        ("view", ("P-A", "left lat"), "view", ["PA", "LATERAL"]),
        ("Hosp No", ("7", "8"), "patient", ["7", "8"]),
        ("class", ("Suspected pneumonia", "pneumonia"), "class", ["", "pneumonia"]),
    ],
)
def test_columns_as_people_head_and_fill_them(tmp_path, headings, rows, column, expected):
    touch(tmp_path, "a.png", "b.png")
    (tmp_path / "t.csv").write_text(f"file,{headings}\na.png,{rows[0]}\nb.png,{rows[1]}\n")
    assert load_dataset(tmp_path / "t.csv").table[column].tolist() == expected


def test_a_misspelt_class_is_named_and_a_doubtful_one_is_unknown(tmp_path):
    touch(tmp_path, *(f"{number}.png" for number in range(4)))
    (tmp_path / "t.csv").write_text("image,class\n0.png,TB\n1.png,?TB\n2.png,pending\n3.png,Nromal\n")
    dataset = load_dataset(tmp_path / "t.csv")
    assert dataset.table["class"].tolist() == ["tuberculosis", "", "", "nromal"]
    assert "a disease of its own: nromal." in dataset.notes[0]


def test_a_viewers_export_is_not_taken_for_kermanys_set(tmp_path):
    (tmp_path / "normal").mkdir()
    save_dicom(tmp_path / "normal" / "IM-0001-0001.dcm", np.zeros((128, 128), np.uint8), PatientID="KNH-77")
    assert load_dataset(tmp_path).table[["source", "patient"]].values.tolist() == [[tmp_path.name, "KNH-77"]]

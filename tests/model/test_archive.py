import json
import zipfile

import pytest

from lunglens.model import DEFAULT_MODEL, Model, ModelError, ModelFile, Thresholds
from lunglens.model.archive import NETWORK


@pytest.fixture(scope="module")
def default():
    return ModelFile.open()


def rewritten(path, change):
    with zipfile.ZipFile(DEFAULT_MODEL) as source, zipfile.ZipFile(path, "w") as copy:
        members = {name: source.read(name) for name in source.namelist()}
        change(members)
        for name, data in members.items():
            copy.writestr(name, data)
    return path


def test_a_saved_file_opens_the_same(default, tmp_path):
    default.save(tmp_path / "copy.lunglens")
    copy = ModelFile.open(tmp_path / "copy.lunglens")
    assert (copy.spec, copy.parts, copy.digest) == (default.spec, default.parts, default.digest)
    assert [path.name for path in tmp_path.iterdir()] == ["copy.lunglens"]


def test_new_thresholds_change_the_digest(default, tmp_path):
    output = default.spec.outputs["pneumonia"].model_copy(update={"thresholds": Thresholds(uncertain=0.01)})
    spec = default.spec.model_copy(update={"outputs": default.spec.outputs | {"pneumonia": output}})
    ModelFile(spec, default.parts).save(tmp_path / "site.lunglens")
    assert ModelFile.open(tmp_path / "site.lunglens").digest != default.digest


def test_the_default_is_small_and_holds_only_graphs_and_json():
    assert DEFAULT_MODEL.stat().st_size <= 25e6
    with zipfile.ZipFile(DEFAULT_MODEL) as archive:
        assert all(name.endswith((".onnx", ".json")) for name in archive.namelist())
        assert b"site-packages" not in archive.read(NETWORK)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"<html>403 Forbidden</html>",
        lambda data: data[: len(data) // 2],
        lambda data: data[:1_000_000] + bytes([data[1_000_000] ^ 1]) + data[1_000_001:],
    ],
    ids=["empty", "error page", "truncated", "one bit"],
)
def test_a_damaged_file_is_refused_by_name(damage, tmp_path):
    path = tmp_path / "ward.lunglens"
    path.write_bytes(damage(DEFAULT_MODEL.read_bytes()))
    with pytest.raises(ModelError, match=r"ward\.lunglens is damaged"):
        Model(path)


@pytest.mark.parametrize("member", ["model.json", NETWORK])
def test_an_edited_member_fails_its_checksum(member, tmp_path):
    path = rewritten(tmp_path / "edited.lunglens", lambda members: members.update({member: members[member] + b" "}))
    with pytest.raises(ModelError, match=f"{member} does not match its checksum"):
        Model(path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    def bump(members):
        members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | {"format": 2})

    with pytest.raises(ModelError, match=r"has format 2.*Upgrade"):
        Model(rewritten(tmp_path / "later.lunglens", bump))


def test_a_graph_that_is_not_onnx_is_refused(default, tmp_path):
    ModelFile(default.spec, {NETWORK: b"not a graph"}).save(tmp_path / "odd.lunglens")
    with pytest.raises(ModelError, match=r"odd\.lunglens holds a graph that cannot be run"):
        Model(tmp_path / "odd.lunglens")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"absent\.lunglens cannot be opened"):
        Model(tmp_path / "absent.lunglens")

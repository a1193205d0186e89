import pytest
import torch

from lunglens.training.distillation import Faculty
from lunglens.training.lesions import add_lesions
from lunglens.training.networks.mapper import build
from lunglens.training.targets import Task

TASK = Task(("abnormal", "pneumonia", "tuberculosis"))


def chests():
    """Two normal films with a mask, one without, and an ill one."""
    lungs = torch.zeros(4, 1, 64, 64)
    lungs[..., 10:50, 8:26] = lungs[..., 10:50, 38:56] = 1
    return {
        "image": 0.8 - 0.6 * lungs,
        "outlines": torch.cat([lungs, 0 * lungs], 1),
        "labels": torch.tensor([[0.0, 0, 0]] * 3 + [[1, 0, 1]]),
        "weights": torch.ones(4, 3),
        "has_mask": torch.tensor([[1.0, 0], [0, 1], [0, 0], [1, 0]]),
        "has_boxes": torch.zeros(4),
    }


@pytest.mark.parametrize("seed", range(10))
def test_only_normal_lungs_are_painted_and_the_outline_is_where_the_paint_is(seed):
    torch.manual_seed(seed)
    before = chests()
    after = add_lesions(before, 1, TASK)
    assert after["has_boxes"].tolist() == [1, 1, 0, 0]
    assert after["labels"][:2, :2].all()
    assert after["weights"][:2].tolist() == [[1, 1, 0]] * 2
    for name, value in chests().items():
        assert torch.equal(before[name], value)
        assert torch.equal(after[name][2:], value[2:])
    for gain, marks in zip(after["image"][:2, 0] - before["image"][:2, 0], after["outlines"][:2, 1], strict=True):
        assert gain[marks > 0.3].mean() > 0.1 > gain[marks == 0].abs().max()
        assert gain[:8].abs().max() == 0


def test_the_locator_speaks_only_for_pneumonia_that_has_no_drawn_boxes():
    torch.manual_seed(0)
    student, teacher, locator = (build(TASK, 64, "test_resnet", pretrained=False, width=8) for _ in range(3))
    batch = {
        "clean": torch.rand(4, 1, 64, 64),
        "labels": torch.tensor([[1.0, 1, 0], [1, 1, 0], [1, 1, 0], [1, 0, 1]]),
        "has_boxes": torch.tensor([0.0, 1, 1, 0]),
        "painted": torch.tensor([False, True, False, False]),
    }
    faculties = Faculty(student, [teacher]), Faculty(student, [teacher], locator)
    for faculty in faculties:
        faculty.move_to(torch.device("cpu"))
    plain, located = (faculty.label(batch) for faculty in faculties)
    changed = (plain["teacher_maps"] != located["teacher_maps"]).flatten(2).any(2)
    assert changed.tolist() == [[True, True, False]] * 2 + [[False] * 3] * 2
    assert located["teacher_scores"][1, :2].min() > 1
    assert torch.equal(located["teacher_scores"][[0, 2, 3]], plain["teacher_scores"][[0, 2, 3]])

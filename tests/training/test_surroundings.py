import pytest
import torch

from lunglens.training.surroundings import swap_surroundings


def chests(seed):
    """Three films with a mask and one without. Each has lungs of its own place and size, and the first a marker."""
    torch.manual_seed(seed)
    lungs = torch.zeros(4, 1, 112, 112)
    for mask in lungs:
        top, left, height, width = (int(torch.randint(low, low + 8, ())) for low in (28, 26, 40, 18))
        mask[:, top : top + height, left : left + width] = 1
        mask[:, top : top + height, left + width + 10 : left + 2 * width + 10] = 1
    image = 0.5 - lungs * (0.3 + 0.1 * torch.rand_like(lungs))
    image[0, :, :12] = 1
    has_mask = torch.tensor([[1.0, 0], [0, 1], [1, 0], [0, 0]])
    return {"image": image, "outlines": torch.cat([lungs, 0 * lungs], 1), "has_mask": has_mask}


@pytest.mark.parametrize("seed", range(10))
def test_the_lungs_stay_the_marker_moves_and_no_other_lung_shows(seed):
    before = chests(seed)
    after, lungs = swap_surroundings(before, 1)["image"], before["outlines"][:, :1] == 1
    assert torch.equal(before["image"], chests(seed)["image"])
    torch.testing.assert_close(after[lungs], before["image"][lungs])
    assert after[~lungs].min() > 0.4
    assert (after.amax((1, 2, 3)) > 0.9).tolist() == [False, True, False, False]
    assert torch.equal(after[3], before["image"][3])


def test_a_lone_mask_has_nothing_to_swap_with():
    before = chests(0) | {"has_mask": torch.eye(4)[:, :1]}
    assert torch.equal(swap_surroundings(before, 1)["image"], before["image"])


def test_an_empty_mask_gives_a_picture():
    before = chests(0)
    before["outlines"][1] = 0
    assert swap_surroundings(before, 1)["image"].isfinite().all()

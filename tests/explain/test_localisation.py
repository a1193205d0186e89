import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from lunglens.explain import Tier, divide_lungs, localise
from lunglens.explain.patches import patches_of
from lunglens.findings import Zone
from lunglens.imaging.geometry import Geometry
from tests.reading.synthetic import heat, lungs

GEOMETRY = Geometry((600, 400))
BOTH = divide_lungs(lungs())


@pytest.mark.parametrize("zone", Zone)
def test_a_lesion_is_named_by_the_patients_side_and_its_height(zone):
    place = localise(heat([zone]), BOTH, GEOMETRY)
    assert place.involved == {zone}
    assert place.zones[zone].tier is Tier.HIGH
    assert not place.outside_lungs and not place.faint
    [(x, _, width, _)] = place.boxes
    assert (x + width / 2 < 0.5) == (zone.side == "right")


@pytest.mark.parametrize(
    ("strength", "tier"), [(0.2, Tier.NONE), (0.3, Tier.LOW), (0.6, Tier.MODERATE), (0.8, Tier.HIGH)]
)
def test_tiers_are_absolute(strength, tier):
    place = localise(heat(["left_middle"], strength), BOTH, GEOMETRY, flagged=False)
    assert place.zones[Zone.LEFT_MIDDLE].tier is tier
    assert (place.involved, place.boxes, place.extent) == (frozenset(), (), 0)


def test_extent_is_the_share_of_both_lungs():
    one_side = np.zeros((14, 14), np.float32)
    one_side[:, :7] = 0.9
    place = localise(one_side, BOTH, GEOMETRY)
    assert place.extent == pytest.approx(0.5, abs=0.01)
    assert [place.zones[zone].share for zone in Zone] == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("strength", [0.3, 0.01])
def test_a_faint_map_names_only_its_strongest_zone(strength):
    grid = np.maximum(heat(["left_lower"], strength), heat(["right_upper"], 0.9 * strength))
    place = localise(grid, BOTH, GEOMETRY)
    assert place.faint
    assert place.involved == {Zone.LEFT_LOWER}
    assert place.zones[Zone.LEFT_LOWER].tier is Tier.LOW
    assert len(place.boxes) == 1


def test_a_small_second_lesion_keeps_its_zone():
    grid = heat(["right_lower"])
    grid[6, 9] = 0.95
    assert localise(grid, BOTH, GEOMETRY).involved == {Zone.RIGHT_LOWER, Zone.LEFT_MIDDLE}


def test_disease_that_joins_across_the_midline_gets_a_box_on_each_side():
    grid = np.zeros((14, 14), np.float32)
    grid[9:12, 2:12] = 0.9
    right, left = sorted(localise(grid, BOTH, GEOMETRY).boxes)
    assert right[0] + right[2] == pytest.approx(0.5) == left[0]


def test_attention_on_the_lettering_is_a_warning_and_no_zone():
    grid = np.zeros((14, 14), np.float32)
    grid[:2, 12:] = 0.9
    place = localise(grid, BOTH, GEOMETRY)
    assert place.outside_lungs
    assert (place.involved, place.extent, len(place.boxes)) == (frozenset(), 0, 1)


@pytest.mark.parametrize("shift", [-5, 0, 5])
@pytest.mark.parametrize(("seen", "opaque"), [("right", "left"), ("left", "right")])
def test_zones_survive_a_whited_out_lung(seen, opaque, shift):
    fields = divide_lungs(np.roll(lungs(sides=[seen]), shift, axis=1))
    assert fields.mirrored == opaque
    for side in (seen, opaque):
        zones = {zone for zone in Zone if zone.side == side}
        place = localise(np.roll(heat(zones, size=56), shift, axis=1), fields, GEOMETRY)
        assert place.involved == zones
        assert not place.outside_lungs


def test_the_apex_left_above_an_effusion_is_still_the_upper_zone():
    mask = lungs()
    mask[22:, 28:] = 0
    fields = divide_lungs(mask)
    assert localise(heat(["left_upper"]), fields, GEOMETRY).involved == {Zone.LEFT_UPPER}
    assert localise(heat(["left_lower"]), fields, GEOMETRY).involved == {Zone.LEFT_LOWER}


def test_an_off_centre_patient_is_split_at_the_mediastinum():
    mask = np.pad(lungs(32), ((12, 12), (24, 0)))
    grid = np.pad(heat(["right_middle"], size=32), ((12, 12), (24, 0)))
    assert localise(grid, divide_lungs(mask), GEOMETRY).involved == {Zone.RIGHT_MIDDLE}


def test_a_speck_beside_the_only_lung_is_not_the_other_lung():
    mask = lungs(sides=["right"])
    mask[15:40, 1:3] = mask[53:, 10:20] = 1
    fields, clean = divide_lungs(mask), divide_lungs(lungs(sides=["right"]))
    np.testing.assert_array_equal(fields.zones, clean.zones)


def test_outlines_that_touch_are_two_lungs():
    mask = np.zeros((56, 56), np.float32)
    mask[8:48, 10:50] = 1
    fields = divide_lungs(mask)
    assert fields.mirrored is None
    assert fields.zones[28, 29] == 1 and fields.zones[28, 30] == 4


@given(arrays(bool, (9, 11)))
def test_patches_agree_with_scipy(mask):
    labels, count = ndimage.label(mask)
    expected = {(labels == label).tobytes() for label in range(1, count + 1)}
    assert {patch.tobytes() for patch in patches_of(mask)} == expected


@given(*[arrays(np.float32, (7, 7), elements=st.floats(0, 1, width=32))] * 2, st.integers(0, 3))
def test_any_map_on_any_mask_gives_shares_and_boxes_in_range(grid, mask, turns):
    place = localise(grid, divide_lungs(mask), Geometry((300, 200), (0.1, 0.2, 0.8, 0.7), turns))
    assert all(0 <= zone.share <= 1 for zone in place.zones.values())
    assert 0 <= place.extent <= 1
    assert len(place.involved) <= 1 or not place.faint
    for x, y, width, height in place.boxes:
        assert 0.099 <= x < x + width <= 0.901 and 0.199 <= y < y + height <= 0.901

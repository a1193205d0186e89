import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunglens.clinical.giveaways import strip_giveaways

GIVEAWAYS = [
    "Diagnosed with COVID-19.",
    "Nasopharyngeal RT-PCR was positive.",
    "Sputum GeneXpert: MTB detected.",
    "Treated as bronchopneumonia.",
    "No evidence of pneumonia.",
    "Chest X-ray was unremarkable.",
    "Patchy right lower lobe consolidation (Fig. 2b).",
    "The lungs are clear.",
    "Blood grew E. coli.",
    "Normal.",
]
HISTORY = [
    "Fever of 38.5 C and cough for 3 days.",
    "Night sweats and weight loss.",
    "Crackles at both bases.",
    "Known coronary artery disease.",
    "Takes 1 tbsp of syrup at night.",
    "Normal appetite.",
    "发热三天.",
]


@pytest.mark.parametrize("sentence", GIVEAWAYS)
def test_a_giveaway_goes_and_its_neighbours_stay(sentence):
    assert strip_giveaways(f"{HISTORY[0]} {sentence} {HISTORY[1]}") == f"{HISTORY[0]} {HISTORY[1]}"


def test_history_comes_back_untouched():
    note = "\n\n".join(HISTORY)
    assert strip_giveaways(note) == note


def test_lines_and_unspaced_full_stops_end_sentences():
    assert strip_giveaways("cough\nCXR: effusion\nfever") == "cough\nfever"
    assert strip_giveaways("Cough for a week.Bilateral opacities.Smoker.") == "Cough for a week. Smoker."


@given(st.lists(st.sampled_from(GIVEAWAYS + HISTORY)), st.sampled_from([" ", "\n"]))
def test_exactly_the_history_is_left_and_a_second_pass_changes_nothing(sentences, separator):
    stripped = strip_giveaways(separator.join(sentences))
    assert stripped.split() == " ".join(s for s in sentences if s in HISTORY).split()
    assert strip_giveaways(stripped) == stripped

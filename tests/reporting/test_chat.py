import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.chat import SETS, wrong_answers
from benchmarks.report_cases import case, rows
from lunglens.model import Output
from lunglens.reporting import SUGGESTED_QUESTIONS, Chat, ChatError
from lunglens.reporting.answers import Answers
from lunglens.reporting.glossary import glossary
from lunglens.reporting.questions import Question, Topic
from tests.reading.synthetic import BAND, GOOD, OUTPUTS, make_reading
from tests.reporting.strategies import readings


@pytest.mark.parametrize("name", SETS)
def test_nine_in_ten_questions_are_answered_rightly(name):
    assert len(wrong_answers(name)) <= 0.1 * len(rows(f"questions-{name}.txt"))


@given(readings(), st.sampled_from([(), ("pneumonia",), ("covid19", "tuberculosis")]))
def test_every_topic_has_an_answer_and_none_hides_an_emergency_or_clears_an_unread_film(reading, findings):
    for topic in set(Topic) - {Topic.GENERAL, Topic.HELP} - (set() if findings else {Topic.PRESENCE}):
        text = " ".join(one.text for one in Answers(reading).to(Question(topic, findings)))
        assert text
        assert reading.guidance.urgency != "emergency" or reading.guidance.next_action in text
        assert reading.analysed or "no sign" not in text


@given(st.text(min_size=1).filter(str.strip))
def test_any_text_gets_an_answer(question):
    assert Chat(case("pneumonia")).ask(question).text


def test_the_suggested_questions_are_understood():
    topics = [Chat(case("pneumonia")).ask(question).topic for question in SUGGESTED_QUESTIONS]
    assert topics == ["why", "where", "certainty", "severity", "next"]


def test_a_stored_history_gives_the_same_follow_up_as_a_live_one():
    live = Chat(case("pneumonia"))
    first = live.ask("Is there TB?")
    stored = Chat(case("pneumonia"), history=[("Is there TB?", first.text)]).ask("How sure?")
    assert stored == live.ask("How sure?")
    assert "AUC for tuberculosis" in stored.text


def test_two_questions_in_one_get_both_answers():
    text = Chat(case("pneumonia")).ask("Where is it and how bad is it?").text
    assert "right lower zone" in text
    assert "graded moderate" in text


def test_a_fact_typed_into_the_chat_is_never_ignored():
    chat = Chat(case("pneumonia"))
    answer = chat.ask("His SpO2 is now 84%. What should I do?").text
    assert "SpO2: 84%" in answer
    assert "emergency" in answer
    assert "co-amoxiclav" in chat.ask("Which antibiotic?").text
    allergic = Chat(case("pneumonia")).ask("He is allergic to penicillin. Which antibiotic?").text
    assert "amoxicillin" not in allergic
    assert case("pneumonia").patient.spo2 == 92


@pytest.mark.parametrize(
    ("question", "taken"),
    [
        ("His sats have dropped to 86%, what now?", True),
        ("what if spo2 is 85?", True),
        ("Does he have a fever?", False),
        ("Is his SpO2 85?", False),
        ("is covid excluded", False),
        ("Was COVID ruled out?", False),
        ("Is this sepsis?", False),
        ("Can he go home with sats of 85?", True),
        ("Can I give amoxicillin when he is allergic to penicillin?", True),
        ("Can't drink. Is it serious?", True),
        ("I'm confused, what should I do?", False),
    ],
)
def test_only_a_statement_about_the_patient_is_taken_as_a_fact(question, taken):
    assert ("what you typed" in Chat(case("clear")).ask(question).text) == taken


def test_a_models_own_finding_can_be_asked_about():
    outputs = OUTPUTS | {"pneumothorax": Output(thresholds=BAND, evidence=(GOOD,))}
    answer = Chat(make_reading({"pneumothorax": 0.8}, outputs=outputs)).ask("Is there a pneumothorax?")
    assert "80%" in answer.text
    assert not Chat(case("clear")).ask("Is there a pneumothorax?").known


@pytest.mark.parametrize("question", ["Is it getting worse?", "Is it worse?", "Is this better now?"])
def test_an_earlier_film_is_compared_when_one_is_given(question):
    chat = Chat(case("child"), earlier=make_reading({"pneumonia": 0.9}))
    assert "new in the left lower zone" in chat.ask(question).text
    assert chat.ask("Is it better to admit him?").topic != "change"


def test_general_answers_keep_to_fifty_words():
    assert max(len(entry.answer.split()) for entry in glossary().values()) <= 50


@pytest.mark.parametrize(("question", "words"), [(" \n", "empty"), ("x" * 4001, "limit is 4,000")])
def test_an_empty_or_overlong_question_is_refused(question, words):
    with pytest.raises(ChatError, match=words):
        Chat(case("clear")).ask(question)


@pytest.mark.parametrize(
    ("question", "topic", "words"),
    [
        ("He has had a cough since Monday, what should I do?", "next", "treat for pneumonia"),
        ("He is diabetic. Which antibiotic?", "treatment", "no account of what you wrote: diabetic"),
        ("He has no fever. Is it still pneumonia?", "presence", "in keeping with pneumonia"),
        ("Xpert was negative, what now?", "next", "tuberculosis test: negative"),
        ("He is not getting better on amoxicillin, what next?", "no_better", "only first-line"),
        ("he's worse today, what do I do?", "no_better", "see them now"),
        ("His wife has TB. What should I do?", "next", "no account of what you wrote: wife has tb"),
        ("Should I give steroids?", "treatment", "say nothing of steroids"),
        ("He's 3 years old. Which antibiotic?", "treatment", "An age typed here is not used"),
        ("Patient is 80, can he go home?", "referral", "An age typed here is not used"),
        ("Is the left lung clear?", "where", "not excluded where nothing is marked"),
        ("What does 20% mean?", "general", "its own thresholds"),
        ("What does positive mean?", "general", "well under 50%"),
        ("Is the film good quality?", "other_disease", "not assessed"),
    ],
)
def test_questions_as_a_ward_asks_them(question, topic, words):
    answer = Chat(case("pneumonia")).ask(question)
    assert answer.topic == topic
    assert words in answer.text

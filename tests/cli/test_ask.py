import json


def test_questions_follow_one_another_and_use_the_patient_options(run_cli, chest_film):
    done = run_cli("ask", chest_film, "How severe is it?", "Why?", "--spo2", "85", "--json")
    first, second = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 0
    assert "severe" in first["text"]
    assert (second["question"], second["topic"]) == ("Why?", "severity")
    assert "SpO2 is 85%" in second["text"]


def test_piped_questions_about_a_leg_say_that_it_was_not_read(run_cli, leg_film):
    done = run_cli("ask", leg_film, input="Is it normal?\r\n\r\nAny pneumonia?\r\n")
    assert done.returncode == 1
    assert [line.startswith("The image was not analysed") for line in done.stdout.splitlines()] == [True, True]


def test_a_question_typed_without_quotes_is_one_question(run_cli, leg_film):
    done = run_cli("ask", leg_film, "what", "is", "tuberculosis")
    assert done.stdout.startswith("Tuberculosis is an airborne infection")
    assert len(done.stdout.splitlines()) == 1


def test_a_wrong_writer_is_a_wrong_call(run_cli, leg_film):
    done = run_cli("ask", leg_film, "Why?", "--writer", "gptneo")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no writer named 'gptneo'" in done.stderr


def test_a_conflict_between_the_facts_is_shown_whatever_is_asked(run_cli, leg_film):
    done = run_cli("ask", leg_film, "What next?", "--spo2", "96", "--notes", "sats 85%")
    assert "Conflict in SpO2" in done.stderr

"""How many questions the built-in chat answers rightly. Run as `python -m benchmarks.chat`."""

import argparse
import re

from benchmarks.report_cases import case, rows
from lunglens.reporting import Chat

SETS = ("first", "second", "third")


def wrong_answers(name: str) -> list[tuple[str, str]]:
    """An answer is right when it matches every pattern of its row, and says "I do not know" only if that is one."""
    wrong = []
    for reading, questions, patterns in rows(f"questions-{name}.txt"):
        *history, question = questions.split(" >> ")
        answer = Chat(case(reading), history=history).ask(question)
        matches = all(re.search(pattern, answer.text, re.IGNORECASE) for pattern in patterns.split(" && "))
        if not matches or (answer.topic == "unknown" and "do not know" not in patterns):
            wrong.append((f"{reading}: {questions}", answer.text))
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, help="Files in benchmarks/sentences, as questions-NAME.txt.")
    parser.add_argument("--show", action="store_true", help="Print each wrong answer.")
    arguments = parser.parse_args()
    print(f"{'set':10}{'questions':>10}{'right':>8}{'declined':>10}{'other wrong':>13}")
    for name in arguments.sets:
        total, wrong = len(rows(f"questions-{name}.txt")), wrong_answers(name)
        declined = sum(answer.startswith("I do not know") for _, answer in wrong)
        print(f"{name:10}{total:10}{total - len(wrong):8}{declined:10}{len(wrong) - declined:13}")
        for question, answer in wrong if arguments.show else ():
            print(f"  {question}\n      {answer}")


if __name__ == "__main__":
    main()

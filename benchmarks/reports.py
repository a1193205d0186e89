"""The time that a report and its PDF add to a reading, and that an answer takes. IMAGE is any chest film."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import lunglens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--name", default="Okoro, Ada", help="A name in another script needs the system's fonts.")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--cpu", action="store_true", help="Count CPU time, for a machine that is not idle.")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    steps: dict[str, Callable[[lunglens.Reading, dict[str, str]], object]] = {
        "report and PDF": lambda reading, details: lunglens.report(reading, details=details).pdf(),
        "report as text": lambda reading, details: lunglens.report(reading, details=details).text,
        "report as HTML": lambda reading, details: lunglens.report(reading, details=details).html,
        "chat answer": lambda reading, details: lunglens.Chat(reading).ask("Where is it, and how bad?"),
    }
    print(f"{'ms':16}{'first':>8}{'median':>8}{'slowest later':>15}")
    for name, step in steps.items():
        times = []
        for number in range(arguments.repeats + 1):
            # A new reading and new text each time, or caches would be all that is timed. The first includes imports.
            reading = lunglens.read(arguments.image, model=arguments.model, age=30 + number % 60, spo2=92)
            start = clock()
            step(reading, {"Patient": arguments.name, "Case": str(number)})
            times.append((clock() - start) * 1000)
        print(f"{name:16}{times[0]:8.0f}{statistics.median(times[1:]):8.0f}{max(times[1:]):15.0f}")


if __name__ == "__main__":
    main()

import itertools
import os
import threading

import pytest

from lunglens.findings import LungLensError
from lunglens.parallel import map_in_order


def test_results_keep_their_order_when_the_first_is_slowest():
    second_done = threading.Event()

    def work(number):
        assert second_done.wait(30) if number == 0 else second_done.set() is None
        return number

    assert list(map_in_order(work, range(50), workers=2)) == list(range(50))


def test_an_endless_input_is_taken_only_a_little_ahead():
    numbers = itertools.count()
    results = map_in_order(str, numbers, workers=2)
    assert list(itertools.islice(results, 10))[-1] == "9"
    results.close()
    assert next(numbers) <= 16


def test_processes_keep_the_order_and_the_last_few_items():
    assert list(map_in_order(str, range(41), workers=2, processes="spawn")) == list(map(str, range(41)))


def test_a_process_that_dies_is_an_error_and_not_a_wait():
    with pytest.raises(LungLensError, match="worker was killed"):
        list(map_in_order(os._exit, [1], workers=1, processes="spawn"))

"""The workers: each is a thread that feeds cases from the queue to a process of its own."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from django.db import close_old_connections, connection

from lunglens.clinical import parse_patient
from lunglens.reading import Reading, failed
from lunglens.web import cases, files, films, intake, model_files, queue
from lunglens.web.models import Case, Site
from lunglens.web.sandbox import JobFailed, Sandbox

MAX_ATTEMPTS = 10
"""A film that was in hand whenever the whole server died, this often, is taken for the cause."""

_IDLE_SECONDS = 2.0
_SWEEP_SECONDS = 600
log = logging.getLogger(__name__)

alive: list["Worker"] = []
"""The workers of this server."""


class Worker:
    def __init__(self, threads: int = 1) -> None:
        self.sandbox, self.threads = Sandbox(background=True), threads
        self.stopping = threading.Event()
        self.stalled = False
        """Whether its last turn failed, as it does while the database cannot be written."""

    def read_next(self) -> bool:
        """Read one case, if one waits."""
        case = queue.claim()
        if case is None:
            return False
        model_file = Site.current().model_file
        try:
            reading = self._read(case, model_file)
        except JobFailed as failure:
            if self.stopping.is_set():
                queue.release(case)
                return False
            reading = _failure(case, failure)
        queue.finish(case, reading, model_file)
        return True

    def _read(self, case: Case, model_file: str) -> Reading:
        if case.attempts > MAX_ATTEMPTS:
            raise JobFailed("interrupted", f"The server stopped {MAX_ATTEMPTS} times while reading this file.")
        film = replace(cases.film_of(case), model=model_files.path_of(model_file))
        task = partial(films.read_film, film, case.file_name, case.result.facts, case.preview, self.threads)
        try:
            return self.sandbox.call(task, partial(queue.renew, case))
        except JobFailed as failure:
            if failure.code != "crashed" or self.stopping.is_set():
                raise
        # The process may have been killed from outside, so only a second crash is laid to the file.
        return self.sandbox.call(task, partial(queue.renew, case))

    def run(self) -> None:
        swept = -float("inf")
        with suppress(JobFailed):
            self.sandbox.call(partial(films.warm_up, model_files.path_of(Site.current().model_file), self.threads))
        while not self.stopping.is_set():
            rung, busy = queue.arrivals.rung, False
            try:
                close_old_connections()
                busy, self.stalled = self.read_next(), False
                if not busy and time.monotonic() > swept + _SWEEP_SECONDS:
                    swept = time.monotonic()
                    files.sweep()
            except Exception:  # A full disk or a lost database must not end the worker.
                if not self.stalled:
                    log.exception("A worker cannot go on, and will keep trying")
                self.stalled = True
            if not busy and not self.stopping.is_set():
                queue.arrivals.wait(rung, _IDLE_SECONDS)
        self.sandbox.close()
        connection.close()


def _failure(case: Case, failure: JobFailed) -> Reading:
    """Vital signs and the header's age still count, so a very ill patient stays urgent."""
    header = None
    with suppress(OSError):
        header = intake.header_of(case.original.read_bytes())
    return failed(case.file_name, failure.code, str(failure), parse_patient(case.result.facts), header)


@contextmanager
def working(count: int) -> Iterator[None]:
    """Run `count` workers. One core is left for the pages."""
    workers = [Worker(threads=max(1, min(4, ((os.cpu_count() or 2) - 1) // count))) for _ in range(count)]
    threads = [threading.Thread(target=worker.run, name="lunglens-worker", daemon=True) for worker in workers]
    for thread in threads:
        thread.start()
    alive.extend(workers)
    try:
        yield
    finally:
        alive.clear()
        for worker in workers:
            worker.stopping.set()
        queue.arrivals.ring()
        for thread in threads:
            thread.join(5)

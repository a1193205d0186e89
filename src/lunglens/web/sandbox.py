"""A child process for work on untrusted files. When it crashes or hangs, only the call in hand fails."""

import logging
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from queue import Empty, LifoQueue
from typing import Any, TypeVar

from lunglens.findings import LungLensError
from lunglens.model import ModelError
from lunglens.web.logs import WithoutPatientData

_Result = TypeVar("_Result")
_BEAT_SECONDS = 2.0
log = logging.getLogger(__name__)


class JobFailed(LungLensError):
    """Work on a film gave no result. `code` is `crashed`, `timed_out`, `internal_error` or the task's own."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Sandbox:
    """Runs one call at a time, starting a new process whenever the last has gone."""

    def __init__(self, background: bool = False, timeout: float = 180) -> None:
        self.background, self.timeout = background, timeout
        self.process: BaseProcess | None = None
        self._pipe: Any = None

    def call(self, task: Callable[[], _Result], beat: Callable[[], object] = lambda: None) -> _Result:
        """Run a picklable task, calling `beat` every few seconds until it ends."""
        deadline = time.monotonic() + self.timeout
        try:
            if self.process is None or not self.process.is_alive():
                self._start()
            self._pipe.send(task)
            while not self._pipe.poll(_BEAT_SECONDS):
                if time.monotonic() > deadline:
                    raise JobFailed("timed_out", f"Work on this file was stopped after {self.timeout:g} seconds.")
                beat()
            failure, result = self._pipe.recv()
        except BaseException as error:
            # A late answer must never be taken for the next film's.
            self.close()
            if isinstance(error, EOFError | OSError):
                raise JobFailed("crashed", "This file crashed the reader. It is probably damaged.") from error
            raise
        if failure:
            raise JobFailed(*failure)
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            process.kill()
            process.join()
            self._pipe.close()

    def _start(self) -> None:
        self.close()
        # A forked child would inherit database connections, listening sockets and held locks.
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(far_end, self.background), daemon=True)
        process.start()
        self.process = process
        far_end.close()


def _serve(pipe: Any, background: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Decoders' warnings quote header values.
    warnings.simplefilter("ignore")
    handler = logging.StreamHandler()
    handler.setFormatter(WithoutPatientData())
    log.addHandler(handler)
    logging.getLogger().addHandler(logging.NullHandler())
    if background and hasattr(os, "nice"):
        os.nice(5)
    # The pipe breaks when the server dies, however it dies, and that ends this process too.
    with suppress(EOFError, OSError):
        while True:
            pipe.send(_attempt(pipe.recv()))


def _attempt(task: Callable[[], object]) -> tuple[tuple[str, str] | None, object]:
    try:
        return None, task()
    except LungLensError as error:
        return ("model" if isinstance(error, ModelError) else getattr(error, "code", "refused"), str(error)), None
    except Exception as error:
        log.exception("A job failed")
        return ("internal_error", f"The reader met an unexpected {type(error).__name__}. The log has details."), None


_idle: LifoQueue[Sandbox] = LifoQueue()
for _ in range(2):
    _idle.put(Sandbox())


def run_aside(task: Callable[[], _Result]) -> _Result:
    """Run a task that a page is waiting for, such as LIME, without joining the queue of films."""
    try:
        sandbox = _idle.get(timeout=20)
    except Empty:
        raise JobFailed("busy", "The server is busy. Try again in a moment.") from None
    try:
        return sandbox.call(task)
    finally:
        _idle.put(sandbox)

"""Using every core. Decoders and ONNX Runtime release the GIL, so threads are mostly enough."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from functools import partial
from itertools import islice
from typing import Any, Literal, TypeVar

from lunglens.findings import LungLensError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
Start = Literal["fork", "spawn"]

MAX_WORKERS = 32
"""Each worker holds a decoded film and, if it is a process, a model."""

_AHEAD = 3
_PARCEL = 4
"""Items that go to a process together, since each trip costs about a twentieth of reading a film."""
_work: Callable[[Any], Any]
"""What this process does, if it is a worker."""


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_WORKERS)


def map_in_order(
    work: Callable[[_Item], _Result], items: Iterable[_Item], workers: int | None = None, processes: Start | None = None
) -> Generator[_Result, None, None]:
    """Like `map`, on threads or processes. Unlike `Executor.map`, it takes only a few items ahead of the caller.

    `processes` is how to start them. A spawned one is sent `work` once.
    """
    workers = workers or usable_cores()
    pending: deque[futures.Future[list[_Result]]] = deque()
    remaining = iter(items)
    pool = _process_pool(work, workers, processes) if processes else futures.ThreadPoolExecutor(workers, "lunglens")
    try:
        while parcel := list(islice(remaining, _PARCEL if processes else 1)):
            pending.append(pool.submit(_do if processes else partial(_each, work), parcel))
            while pending and (len(pending) >= _AHEAD * workers or pending[0].done()):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except futures.BrokenExecutor as error:
        raise LungLensError("A worker was killed, perhaps for lack of memory, so the rest was not done.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _process_pool(work: Callable[[Any], Any], workers: int, start: Start) -> futures.Executor:
    import multiprocessing

    return futures.ProcessPoolExecutor(workers, multiprocessing.get_context(start), _start_worker, (work,))


def _start_worker(work: Callable[[Any], Any]) -> None:
    import multiprocessing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    global _work
    _work = work
    # Ctrl-C reaches every process, and the parent alone decides what is finished first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _do(items: list[Any]) -> list[Any]:
    return _each(_work, items)


def _each(work: Callable[[_Item], _Result], items: list[_Item]) -> list[_Result]:
    return [work(item) for item in items]

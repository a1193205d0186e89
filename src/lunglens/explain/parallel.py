"""Using every core. Decoders and ONNX Runtime release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

MAX_WORKERS = 32
"""More threads would only queue for the GIL, each holding a decoded film."""

_AHEAD = 3


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_WORKERS)


def map_in_order(
    work: Callable[[_Item], _Result], items: Iterable[_Item], workers: int | None = None
) -> Generator[_Result, None, None]:
    """Like `map`, on threads. Unlike `Executor.map`, it takes only a few items ahead of the caller."""
    workers = workers or usable_cores()
    pending: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(workers, "lunglens")
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            while pending and (len(pending) >= _AHEAD * workers or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

"""Pools of local worker processes that do not outlive the process that started them."""

import os
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable

from perception.common.process import raise_gc_threshold

_IDLE_TIMEOUT_S = 30
_PARENT_POLL_INTERVAL_S = 0.1


class WorkerPool:
    """`job_count` single-threaded processes, or one per core for None. They do not import the main module.

    The workers start on the first `map`. They exit when they are idle, or when this process ends in any way.
    """

    def __init__(self, job_count: int | None) -> None:
        self._job_count = job_count or -1
        self._pool_id = uuid.uuid4().hex

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result]:
        """Yield `function(item)` in item order. Closing the generator early terminates the workers."""
        from joblib import Parallel, delayed, parallel_config

        with parallel_config(
            "loky",
            inner_max_num_threads=1,
            idle_worker_timeout=_IDLE_TIMEOUT_S,
            initializer=_initialise_worker,
            initargs=(os.getpid(), self._pool_id),
        ):
            parallel = Parallel(self._job_count, return_as="generator", batch_size=1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*tasks.*(cancelled|not used)", UserWarning)
            warnings.filterwarnings("ignore", "A worker stopped", UserWarning)  # loky replaces idle workers
            yield from parallel(map(delayed(function), items))


def _initialise_worker(parent_pid: int, pool_id: str) -> None:
    """Configure a new worker process.

    A new `pool_id` stops joblib from reusing the workers of an earlier pool, whose imported plug-ins,
    working directory and environment may be out of date.
    """
    # Ctrl-C signals the whole process group. The parent handles it and terminates the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_when_orphaned, args=(parent_pid,), daemon=True).start()
    raise_gc_threshold()
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")


def _exit_when_orphaned(parent_pid: int) -> None:
    """Poll, because a killed parent cannot notify, and sibling workers keep the task pipe open."""
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_INTERVAL_S)
    os._exit(1)

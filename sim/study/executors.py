"""Executors: this process, local worker processes, or a Dask cluster. All of them preserve item order."""

import hashlib
import itertools
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Protocol

import numpy as np

from perception.common.arrays import Array
from perception.common.errors import InputError, create_missing_extra_error
from perception.common.threads import limit_blas_threads
from perception.common.workers import WorkerPool
from sim.study.cache_keys import compute_code_digest

_CONNECT_TIMEOUT_S = 10
_FIRST_WORKER_TIMEOUT_S = 60

_worker_lock = threading.Lock()  # PyBullet and the face networks are not thread-safe
# The latest unpickled payload, by digest. Holding its memory-mapped array delays joblib's cleanup by 1 s.
_payload_cache: dict[bytes, Any] = {}


class Executor(Protocol):
    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(shared, item)` for each item. Each worker unpickles `shared` once."""

    def close(self) -> None:
        return None


class SerialExecutor(Executor):
    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        return (_call_single_threaded(function, shared, item) for item in items)


class ProcessExecutor(Executor):
    """Local processes, which do not import the caller's main module. `jobs=None` uses every core."""

    def __init__(self, jobs: int | None) -> None:
        self._pool = WorkerPool(jobs)
        self._open_iterators = ExitStack()

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        results = self._pool.map(partial(_call_with_payload, function, _SharedPayload(shared)), items)
        return self._open_iterators.enter_context(closing(results))

    def close(self) -> None:
        """Cancel the pending tasks of an interrupted `map`."""
        self._open_iterators.close()


class DaskExecutor(Executor):
    """All data passes through the scheduler, which reruns the tasks of a worker that dies."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise create_missing_extra_error("dask", "--scheduler") from None
        try:
            self._client: Any = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_TIMEOUT_S)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the Dask scheduler at {address}: {error}") from None

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        with warnings.catch_warnings():
            # Scattered data would be lost with its worker, whereas the scheduler keeps a task's arguments.
            warnings.filterwarnings("ignore", "Sending large graph")
            payload = self._client.submit(_return_payload, _SharedPayload(shared), pure=False)
        futures = (
            self._client.submit(_call_on_cluster, function, payload, item, compute_code_digest(), pure=False)
            for item in items
        )
        in_flight = deque(itertools.islice(futures, 4 * sum(self._client.nthreads().values()) + 4))
        while in_flight:
            yield in_flight.popleft().result()
            in_flight.extend(itertools.islice(futures, 1))

    def close(self) -> None:
        self._client.close()


def create_executor(jobs: int | None, scheduler: str | None) -> Executor:
    if scheduler:
        return DaskExecutor(scheduler)
    return SerialExecutor() if jobs == 1 else ProcessExecutor(jobs)


class _SharedPayload:
    """The pickled argument that all items share, as an array so that joblib can memory-map it."""

    def __init__(self, shared: object) -> None:
        self.content: Array = np.frombuffer(pickle.dumps(shared), np.uint8)
        self.digest = hashlib.sha256(self.content.data).digest()


def _call_single_threaded[Shared, Item, Result](
    function: Callable[[Shared, Item], Result], shared: Shared, item: Item
) -> Result:
    with limit_blas_threads():
        return function(shared, item)


def _call_with_payload[Item, Result](
    function: Callable[[Any, Item], Result], payload: _SharedPayload, item: Item
) -> Result:
    if payload.digest not in _payload_cache:
        _payload_cache.clear()
        _payload_cache[payload.digest] = pickle.loads(payload.content.data)
    return _call_single_threaded(function, _payload_cache[payload.digest], item)


def _call_on_cluster[Item, Result](
    function: Callable[[Any, Item], Result], payload: _SharedPayload, item: Item, code_digest: str
) -> Result:
    if code_digest != compute_code_digest():
        raise InputError("a Dask worker has a different version of Percept Twin; install the same one on all")
    with _worker_lock:
        return _call_with_payload(function, payload, item)


def _return_payload(payload: _SharedPayload) -> _SharedPayload:
    return payload

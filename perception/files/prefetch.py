"""A thread that decodes a recording's messages ahead of their consumer."""

from collections import deque
from collections.abc import Iterator
from threading import Condition, Thread

from perception.messages import AudioMessage, DepthMessage, ImageMessage, SensorMessage

_MAX_QUEUED_BYTES = 32 * 2**20
_MAX_QUEUED_MESSAGES = 64


def get_message_size(message: SensorMessage) -> int:
    """Return the size of a message's array in bytes."""
    match message:
        case ImageMessage(array) | DepthMessage(array) | AudioMessage(array):
            return array.nbytes
    return 0


class Prefetcher:
    """Runs `messages` in a thread, through a bounded queue. Its exceptions are raised in the consumer."""

    def __init__(self, messages: Iterator[SensorMessage]) -> None:
        self._queue: deque[SensorMessage] = deque()
        self._queued_bytes = 0
        self._condition = Condition()
        self._is_finished = self._is_stopped = False
        self._error: BaseException | None = None
        self._thread = Thread(target=self._fill_queue, args=(messages,), name="prefetch", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[SensorMessage]:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._queue or self._is_finished or self._is_stopped)
                if self._is_stopped or not self._queue:
                    break
                message = self._queue.popleft()
                self._queued_bytes -= get_message_size(message)
                self._condition.notify_all()
            yield message
        if self._error is not None and not self._is_stopped:
            raise self._error

    def stop(self) -> None:
        """End the iteration. A signal handler may call this."""
        with self._condition:
            self._is_stopped = True
            self._condition.notify_all()

    def close(self) -> None:
        """End the iteration and wait for the thread, after which its input may be closed."""
        self.stop()
        self._thread.join()

    def _fill_queue(self, messages: Iterator[SensorMessage]) -> None:
        try:
            for message in messages:
                with self._condition:
                    self._queue.append(message)
                    self._queued_bytes += get_message_size(message)
                    self._condition.notify_all()
                    self._condition.wait_for(lambda: self._is_stopped or self._has_capacity())
                    if self._is_stopped:
                        return
        except BaseException as error:
            self._error = error
        finally:
            with self._condition:
                self._is_finished = True
                self._condition.notify_all()

    def _has_capacity(self) -> bool:
        return len(self._queue) < _MAX_QUEUED_MESSAGES and self._queued_bytes < _MAX_QUEUED_BYTES

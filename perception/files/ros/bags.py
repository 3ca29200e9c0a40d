"""Reader of ROS 1 and ROS 2 bags as sensor messages."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from perception.clock import TICKS_PER_SECOND, to_seconds, to_ticks
from perception.common.errors import InputError
from perception.files.audio_decoding import MAX_DURATION_HOURS
from perception.files.ros.decoder import RosDecoder
from perception.files.ros.records import Deserialiser
from perception.files.ros.storage import BagStorage
from perception.files.ros.topics import TopicSelector
from perception.files.source_options import SourceOptions
from perception.files.timeline import MAX_LATENCY_S, ReorderBuffer
from perception.messages import AudioMessage, DepthMessage, ImageMessage, SensorMessage

_MESSAGE_TYPES = {"image": ImageMessage, "depth": DepthMessage, "audio": AudioMessage}
_MAX_GAP_TICKS = to_ticks(3600)  # a longer one is a step of the clock, as when a robot first reaches NTP
_COLLAPSED_GAP_TICKS = to_ticks(1)


class BagReader:
    """One camera's colour and depth topics and one audio topic, in the order of capture."""

    def __init__(self, path: Path, options: SourceOptions, stack: ExitStack) -> None:
        self._storage = storage = BagStorage(path, stack)
        deserialiser = Deserialiser(storage.topics.values(), is_ros1=storage.is_ros1)
        self._decoder = RosDecoder(deserialiser, storage.start_ns, options)
        self._record_count = 0
        try:
            selector = TopicSelector(storage, deserialiser, options)
            self._topics, self.warnings = selector.topics, selector.warnings
            self._read_formats()
            messages = stack.enter_context(closing(self._decode_records()))
            if (first := next(messages, None)) is None:
                reasons = "".join(
                    f"; {topic}: {reason}" for topic, (_, reason) in self._decoder.errors.items()
                )
                raise InputError(f"no message can be decoded{reasons}")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        self._messages = chain([first], messages)
        self._origin_tick = first.tick if not 0 < first.tick < _MAX_GAP_TICKS else 0
        self.start_time_ns = storage.start_ns + self._origin_tick * (10**9 // TICKS_PER_SECOND)
        duration_s = (storage.end_ns - self.start_time_ns) / 1e9
        self.duration_s = duration_s if 0 < duration_s < MAX_DURATION_HOURS * 3600 else None

    def read_messages(self) -> Iterator[SensorMessage]:
        """Yield the messages, and then add to `warnings` what could not be read."""
        offset, tick = self._origin_tick, 0
        for message in self._messages:
            if message.tick - offset - tick > _MAX_GAP_TICKS:
                offset = message.tick - tick - _COLLAPSED_GAP_TICKS
                self.warnings.append(
                    f"the clock jumps by over an hour at {to_seconds(tick):.1f} s; the gap is removed"
                )
            tick = message.tick - offset
            yield replace(message, tick=tick)
        if self.duration_s is not None:  # the stamps may span more than the times of receipt
            self.duration_s = max(self.duration_s, to_seconds(tick))
        expected_count = sum(self._storage.topics[name].message_count for name in set(self._topics.values()))
        if self._record_count < expected_count or not self._storage.is_indexed:
            self.warnings.append(
                f"truncated after {to_seconds(tick):.1f} s: the bag is damaged or has no index"
            )
        for topic, (count, reason) in self._decoder.errors.items():
            self.warnings.append(f"{topic}: messages that cannot be decoded: {count}; {reason}")

    def _read_formats(self) -> None:
        """Read ahead, so that the first frames have intrinsics and the first audio has a format."""
        for role, name in self._topics.items():
            if role not in _MESSAGE_TYPES:
                for record in islice(self._storage.read_records([name]), 1):
                    self._decoder.decode_record(role, record)
        if name := self._topics.get("audio", ""):
            for record in self._storage.read_records([name]):
                self._decoder.decode_record("audio", record)
                if self._decoder.has_audio_format:
                    break
            else:
                self._decoder.resolve_audio_format(name)
        self._decoder.errors.clear()

    def _decode_records(self) -> Generator[SensorMessage]:
        awaited_types = [kind for role, kind in _MESSAGE_TYPES.items() if role in self._topics]
        buffer = ReorderBuffer(awaited_types, MAX_LATENCY_S)
        for record in self._storage.read_records(set(self._topics.values())):
            self._record_count += 1
            for role, name in self._topics.items():
                if name == record.topic:
                    yield from buffer.add_messages(self._decoder.decode_record(role, record))
        yield from buffer.add_messages(self._decoder.flush())
        yield from buffer.flush()

"""The topics and the serialised records of a ROS 1 or ROS 2 bag."""

import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import MessageDefinitionFormat

from perception.common.errors import InputError
from perception.files.ros.records import Record, Topic
from perception.files.ros.recovery import READ_ERRORS, scan_storage_file

MAX_TOPICS = 20_000


class BagStorage:
    """A bag that is read by its index, or else sequentially up to the damage.

    Attributes
    ----------
    topics : dict of str to Topic
        The topics that have messages.
    start_ns, end_ns : int
        The first and last times of receipt.
    is_indexed : bool
    """

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.is_ros1 = path.is_file() and path.suffix.lower() in (".bag", ".active")
        self.topics: dict[str, Topic] = {}
        self._path = path
        self._reader: rosbag1.Reader | rosbag2.Reader | None = None
        self._counts: Counter[str] = Counter()
        try:
            reader = rosbag1.Reader(path) if self.is_ros1 else rosbag2.Reader(path)
            reader.open()
        except READ_ERRORS as error:
            self._scan_topics()
            if not self._counts:
                reason = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
                raise InputError(f"{path}: cannot be read as a ROS bag: {reason}") from None
        else:
            stack.callback(reader.close)
            self._reader, self.start_ns, self.end_ns = reader, reader.start_time, reader.end_time
            for connection in reader.connections:
                is_msg = connection.msgdef.format == MessageDefinitionFormat.MSG
                self._add_topic(Topic(connection.topic, connection.msgtype, connection.msgdef.data * is_msg))
                self._counts[connection.topic] += connection.msgcount
        self.is_indexed = self._reader is not None
        self.topics = {
            name: topic._replace(message_count=self._counts[name])
            for name, topic in sorted(self.topics.items())
            if self._counts[name]
        }

    def read_records(self, topics: Collection[str]) -> Generator[Record]:
        """Yield the records of `topics` in the order of receipt, up to the first damaged chunk."""
        if self._reader is None:
            yield from (
                item for item in self._scan_files() if isinstance(item, Record) and item.topic in topics
            )
            return
        connections = [connection for connection in self._reader.connections if connection.topic in topics]
        with suppress(*READ_ERRORS):
            for connection, receipt_ns, data in self._reader.messages(connections):
                if _has_valid_types(record := Record(connection.topic, connection.msgtype, receipt_ns, data)):
                    yield record

    def _add_topic(self, topic: Topic) -> None:
        if _has_valid_types(topic):
            self.topics.setdefault(topic.name, topic)
        if len(self.topics) > MAX_TOPICS:
            raise InputError(f"{self._path}: the bag exceeds the limit of {MAX_TOPICS:,} topics")

    def _scan_topics(self) -> None:
        self.start_ns, self.end_ns = 2**63, 0
        for item in self._scan_files():
            if isinstance(item, Topic):
                self._add_topic(item)
            else:
                self._counts[item.topic] += 1
                self.start_ns, self.end_ns = (
                    min(self.start_ns, item.receipt_ns),
                    max(self.end_ns, item.receipt_ns),
                )

    def _scan_files(self) -> Iterator[Topic | Record]:
        paths = (
            [*self._path.glob("*.mcap"), *self._path.glob("*.db3")] if self._path.is_dir() else [self._path]
        )
        for path in sorted(paths, key=lambda path: [int(number) for number in re.findall(r"\d+", path.stem)]):
            with suppress(*READ_ERRORS):
                yield from filter(_has_valid_types, scan_storage_file(path))


def _has_valid_types(item: Topic | Record) -> bool:
    """Return whether each field has its declared type, which those of a damaged SQLite file need not."""
    return tuple(map(type, item)) == (
        (str, str, str, int) if isinstance(item, Topic) else (str, str, int, bytes)
    )

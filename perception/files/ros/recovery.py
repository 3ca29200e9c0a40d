"""Sequential readers of bags whose index is missing or truncated, which rosbags refuses.

Each yields a `Topic` before that topic's records, and raises one of `READ_ERRORS` where the data ends.
"""

import os
import struct
from collections.abc import Iterator
from compression import zstd
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import apsw
from rosbags import rosbag1, rosbag2
from rosbags.rosbag1.reader import Header, RecordType, decompressors
from rosbags.rosbag2.storage_mcap import decompress
from rosbags.typesys.msg import normalize_msgtype

from perception.files.ros.records import Record, Topic

# On damaged data, rosbags also lets through the errors of its parsers and decompressors.
READ_ERRORS = (
    rosbag1.ReaderError, rosbag2.ReaderError, apsw.Error, struct.error, zstd.ZstdError,
    AssertionError, EOFError, LookupError, MemoryError, OSError, OverflowError, RuntimeError, TypeError,
    ValueError,
)  # fmt: skip
MAX_RECORD_BYTES = 2**30

_SQLITE_FLAGS = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
_ROS1_MAGIC, _MCAP_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK, _MCAP_DATA_END = 3, 4, 5, 6, 15


def scan_storage_file(path: Path) -> Iterator[Topic | Record]:
    """Yield the topics and the records of a ROS 1 bag, an MCAP file or an SQLite file."""
    with path.open("rb") as file:
        if file.read(len(_MCAP_MAGIC)) == _MCAP_MAGIC:
            yield from _scan_mcap(file, {}, {})
        elif file.seek(0) == 0 and file.read(len(_ROS1_MAGIC)) == _ROS1_MAGIC:
            yield from _scan_ros1(file, {})
        else:
            yield from _scan_sqlite(path)


def _read_bytes(file: BinaryIO, size: int) -> bytes:
    if not 0 <= size <= MAX_RECORD_BYTES or len(data := file.read(size)) < size:
        raise EOFError
    return data


def _read_integer(file: BinaryIO, size: int) -> int:
    return int.from_bytes(_read_bytes(file, size), "little")


def _read_string(file: BinaryIO) -> str:
    return _read_bytes(file, _read_integer(file, 4)).decode()


def _has_data(file: BinaryIO) -> bool:
    return bool(file.read(1)) and file.seek(-1, os.SEEK_CUR) >= 0


def _scan_ros1(file: BinaryIO, topics: dict[int, Topic]) -> Iterator[Topic | Record]:
    while _has_data(file):
        header = Header.read(file)
        operation, size = header.get_uint8("op"), _read_integer(file, 4)
        if operation == RecordType.CHUNK and header.get_string("compression") == "none":
            continue  # its records follow, even if it is incomplete
        data = _read_bytes(file, size)
        if operation == RecordType.CHUNK:
            yield from _scan_ros1(BytesIO(decompressors[header.get_string("compression")](data)), topics)
        elif operation == RecordType.CONNECTION:
            fields = Header.read(BytesIO(size.to_bytes(4, "little") + data))
            message_type = normalize_msgtype(fields.get_string("type"))
            topic = Topic(header.get_string("topic"), message_type, fields.get_string("message_definition"))
            yield topics.setdefault(header.get_uint32("conn"), topic)
        elif operation == RecordType.MSGDATA:
            topic = topics[header.get_uint32("conn")]
            yield Record(topic.name, topic.message_type, header.get_time("time"), data)


def _scan_mcap(
    file: BinaryIO, schemas: dict[int, tuple[str, str]], topics: dict[int, Topic]
) -> Iterator[Topic | Record]:
    while _has_data(file) and (operation := _read_integer(file, 1)) != _MCAP_DATA_END:
        size = _read_integer(file, 8)
        if operation == _MCAP_CHUNK:
            uncompressed_size, crc = struct.unpack("<16xQI", _read_bytes(file, 28))
            compression, size = _read_string(file), _read_integer(file, 8)
            if compression:  # otherwise its records follow, even if it is incomplete
                chunk = decompress(_read_bytes(file, size), compression, uncompressed_size, crc)
                yield from _scan_mcap(BytesIO(chunk), schemas, topics)
            continue
        body = BytesIO(_read_bytes(file, size))
        if operation == _MCAP_SCHEMA:
            schema_id, name, encoding = _read_integer(body, 2), _read_string(body), _read_string(body)
            schemas[schema_id] = (name, _read_string(body) if encoding == "ros2msg" else "")
        elif operation == _MCAP_CHANNEL:
            channel_id, schema_id = _read_integer(body, 2), _read_integer(body, 2)
            yield topics.setdefault(channel_id, Topic(_read_string(body), *schemas.get(schema_id, ("", ""))))
        elif operation == _MCAP_MESSAGE:
            channel_id, receipt_ns = struct.unpack("<H4xQ8x", body.read(22))
            yield Record(topics[channel_id].name, topics[channel_id].message_type, receipt_ns, body.read())


def _scan_sqlite(path: Path) -> Iterator[Topic | Record]:
    with closing(apsw.Connection(f"{path.absolute().as_uri()}?immutable=1", _SQLITE_FLAGS)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accepts a file shorter than its header declares
        rows = database.execute("SELECT id, name, type FROM topics")
        topics = {topic_id: Topic(name, message_type) for topic_id, name, message_type in rows}
        yield from topics.values()
        for topic_id, receipt_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
            yield Record(topics[topic_id].name, topics[topic_id].message_type, receipt_ns, data)

"""The pipe between the relay node (ros/percept_twin_relay.py) and this package.

A frame is a `FRAME_HEADER` followed by a name, a ROS type and a CDR payload. Toward this package, the name is
a `Role` and the integer is the time of receipt in nanoseconds. Toward the node, the name is a topic and the
integer is 1 if the topic is latched; an empty payload only advertises the topic.
"""

import struct
from collections.abc import Callable, Iterator
from threading import Thread
from typing import BinaryIO, cast, get_args

from perception.common.errors import InputError
from perception.files.live_queue import LiveSource
from perception.files.ros.decoder import Role, RosDecoder
from perception.files.ros.records import Deserialiser, Record
from perception.files.source_options import SourceOptions
from perception.messages import AudioMessage, ImageMessage

FRAME_HEADER = struct.Struct("<qHHI")
MAX_PAYLOAD_BYTES = 2**28


def encode_frame(value: int, name: str, message_type: str, data: bytes) -> bytes:
    """Return one frame."""
    name_bytes, type_bytes = name.encode(), message_type.encode()
    return (
        FRAME_HEADER.pack(value, len(name_bytes), len(type_bytes), len(data)) + name_bytes + type_bytes + data
    )


def read_frames(file: BinaryIO) -> Iterator[Record]:
    """Yield the frames of a buffered `file` up to its end, without an incomplete last frame."""
    while len(header := file.read(FRAME_HEADER.size)) == FRAME_HEADER.size:
        value, name_size, type_size, data_size = FRAME_HEADER.unpack(header)
        if data_size > MAX_PAYLOAD_BYTES:
            raise InputError(
                f"a relayed message must have at most {MAX_PAYLOAD_BYTES:,} bytes, got {data_size:,}"
            )
        name, message_type = (file.read(size).decode(errors="replace") for size in (name_size, type_size))
        if len(data := file.read(data_size)) == data_size:
            yield Record(name, message_type, value, data)


class RelaySource(LiveSource):
    """The sensor messages that the relay node writes to `file`. `start_time_ns` is set by the first one."""

    def __init__(
        self, file: BinaryIO, options: SourceOptions, *, on_warning: Callable[[str], object] | None = None
    ) -> None:
        super().__init__("relay", (ImageMessage, AudioMessage), producer_count=1)
        self.on_warning = on_warning
        Thread(target=self.run_producer, args=(self._read_pipe, file, options), daemon=True).start()

    def _read_pipe(self, file: BinaryIO, options: SourceOptions) -> None:
        decoder = None
        for record in read_frames(file):
            if record.topic not in get_args(Role.__value__):
                raise InputError(
                    f"the input does not come from the relay node: unknown role {record.topic[:40]!r}"
                )
            if decoder is None:
                self.start_time_ns = record.receipt_ns
                decoder = RosDecoder(Deserialiser(), record.receipt_ns, options)
            had_error = record.topic in decoder.errors
            self.add_messages(decoder.decode_record(cast("Role", record.topic), record))
            if not had_error and record.topic in decoder.errors:
                self.add_warning(
                    f"the {record.topic} topic cannot be decoded: {decoder.errors[record.topic][1]}"
                )
        self.add_messages(decoder.flush() if decoder else [])

"""Serialised ROS messages, and the definitions of the types that rosbags lacks."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from rosbags.interfaces.typing import Constdefs, Fielddefs
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from perception.common.errors import InputError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
AUDIO_DATA = "audio_common_msgs/msg/AudioData"
AUDIO_DATA_STAMPED = "audio_common_msgs/msg/AudioDataStamped"
AUDIO_INFO = "audio_common_msgs/msg/AudioInfo"

AUDIO_DEFINITIONS = {
    AUDIO_DATA: "uint8[] data",
    AUDIO_DATA_STAMPED: "std_msgs/Header header\naudio_common_msgs/AudioData audio",
    AUDIO_INFO: "uint8 channels\nuint32 sample_rate\nstring sample_format\n"
    "uint32 bitrate\nstring coding_format",
}


class Topic(NamedTuple):
    """A topic of a bag. `definition` is in the .msg syntax, or empty."""

    name: str
    message_type: str
    definition: str = ""
    message_count: int = 0


class Record(NamedTuple):
    """A serialised message, with the time at which the recorder or the relay received it."""

    topic: str
    message_type: str
    receipt_ns: int
    data: bytes


class Deserialiser:
    """Deserialises sensor messages. The audio definitions of `topics` take precedence over ours."""

    def __init__(self, topics: Iterable[Topic] = (), *, is_ros1: bool = False) -> None:
        store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
        definitions = AUDIO_DEFINITIONS | {topic.message_type: topic.definition for topic in topics}
        for name, default in AUDIO_DEFINITIONS.items():
            types = get_types_from_msg(default, name)
            required_fields = _get_field_names(types[name]) - {"bitrate"}
            with suppress(TypesysError):
                bag_types = get_types_from_msg(definitions[name] or default, name)
                types = bag_types if _get_field_names(bag_types[name]) >= required_fields else types
            store.register({name: types[name]})
        self._deserialise = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr

    def deserialise_record(self, record: Record) -> Any:
        """Return the message of `record`. Raise InputError if it is damaged."""
        try:
            return self._deserialise(record.data, record.message_type)
        except SerdeError, TypesysError, KeyError, IndexError:
            raise InputError(f"the message is not a valid {record.message_type}") from None


def get_stamp_s(message: Any) -> float | None:
    """Return a message's stamp, or None if it has no header or the stamp is 0."""
    if not hasattr(message, "header"):
        return None
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9) or None


def _get_field_names(definition: tuple[Constdefs, Fielddefs]) -> set[str]:
    return {name for name, _ in definition[1]}

"""Selection of a bag's colour, depth and audio topics, and of the topics that describe them."""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal

from perception.common.errors import InputError
from perception.files.ros import records
from perception.files.ros.decoder import Role
from perception.files.ros.images import decode_image
from perception.files.ros.records import Deserialiser, Topic
from perception.files.ros.storage import BagStorage
from perception.files.source_options import NO_TOPIC, SourceOptions

MAX_IMAGE_TOPICS = 256

_TRANSPORT_PATTERN = re.compile(r"/compressed(Depth)?$|_stamped$")
_REGISTERED_PATTERN = re.compile(r"registered|aligned|depth_to_(rgb|color)")
_NOT_DEPTH_PATTERN = re.compile(
    r"(?<![a-z])(ir|infra|infrared|thermal|confidence|amplitude|disparity)(?![a-z])"
)
_GENERIC_WORDS = {
    "aligned", "camera", "color", "colour", "compressed", "compresseddepth", "depth", "image", "mono", "raw",
    "rect", "registered", "rgb", "stereo", "to",
}  # fmt: skip
_MAX_PROBED_MESSAGES = 5
_MAX_LISTED_TOPICS = 20
_MIN_TRANSPORT_COMPLETENESS = 0.9


@dataclass(frozen=True)
class _ImageTopic:
    name: str
    kind: Literal["colour", "grey", "depth"]
    frame_id: str
    shape: tuple[int, ...]


class TopicSelector:
    """Finds the topic for each role. It raises InputError if there is a choice, or nothing usable.

    Attributes
    ----------
    topics : dict of Role to str
    warnings : list of str
    """

    def __init__(self, storage: BagStorage, deserialiser: Deserialiser, options: SourceOptions) -> None:
        self.warnings: list[str] = []
        self._storage, self._deserialiser = storage, deserialiser
        self._errors: dict[str, str] = {}
        image_names = self._list_topics(records.IMAGE, records.COMPRESSED_IMAGE)
        requested = (options.image_topic, options.depth_topic)
        image_name = self._resolve_option(options.image_topic, image_names, "image")
        depth_name = self._resolve_option(options.depth_topic, image_names, "depth")
        if None not in requested or options.image_topic == NO_TOPIC:
            image_names = [name for name in image_names if name in (image_name, depth_name)]
        self._images = self._probe_images(image_names, required=(image_name, depth_name))
        if options.image_topic is None:
            image_name = self._find_colour_topic()
        if options.depth_topic is None and image_name:
            depth_name = self._find_depth_topic(self._images[image_name])
        audio_names = self._list_topics(records.AUDIO_DATA, records.AUDIO_DATA_STAMPED)
        audio_name = self._resolve_option(options.audio_topic, audio_names, "audio")
        if options.audio_topic is None:
            audio_name = self._choose_topic(audio_names, "audio")
        if not (image_name or audio_name):
            raise InputError(
                "no colour image or audio topic to read with --image-topic or --audio-topic; "
                f"the bag has {self._describe_topics(list(storage.topics))}"
            )
        if not image_name and options.image_topic is None:
            self.warnings += [f"{name} is ignored: {reason}" for name, reason in self._errors.items()]
        topics: dict[Role, str | None] = {
            "image_info": image_name and self._find_camera_info(self._images[image_name]),
            "depth_info": depth_name and self._find_camera_info(self._images[depth_name]),
            "audio_info": audio_name and self._find_audio_info(audio_name, audio_names),
            "image": image_name,
            "depth": depth_name,
            "audio": audio_name,
        }
        self.topics = {role: name for role, name in topics.items() if name}

    def _list_topics(self, *message_types: str) -> list[str]:
        return [name for name, topic in self._storage.topics.items() if topic.message_type in message_types]

    def _describe_topics(self, names: Sequence[str]) -> str:
        def describe_topic(topic: Topic) -> str:
            summary = f"{topic.message_type.rpartition('/')[2]}, messages: {topic.message_count}"
            return f"{topic.name} ({self._errors.get(topic.name, summary)})"

        descriptions = [describe_topic(self._storage.topics[name]) for name in names[:_MAX_LISTED_TOPICS]]
        if len(names) > _MAX_LISTED_TOPICS:
            descriptions.append(f"and {len(names) - _MAX_LISTED_TOPICS} more")
        return ", ".join(descriptions) or "none"

    def _resolve_option(self, value: str | None, names: Sequence[str], role: Role) -> str | None:
        if value is None or value == NO_TOPIC:
            return None
        for normalise in (str, _remove_transport):
            if matches := [name for name in names if normalise(name).strip("/") == value.strip("/")]:
                return matches[0]
        raise InputError(
            f"--{role}-topic must be a topic of that type with messages, got '{value}'; "
            f"the bag has {self._describe_topics(names)}"
        )

    def _probe_topic[Result](self, name: str, decode: Callable[[Any], Result]) -> Result | None:
        """Decode the first valid message of a topic, or record why there is none."""
        reason = "its first message cannot be read"
        for record in islice(self._storage.read_records([name]), _MAX_PROBED_MESSAGES):
            try:
                return decode(self._deserialiser.deserialise_record(record))
            except InputError as error:
                reason = str(error)
        self._errors[name] = reason
        return None

    def _probe_images(self, names: Sequence[str], required: Collection[str | None]) -> dict[str, _ImageTopic]:
        # REP-155 puts the crops of faces and bodies under /humans.
        names = [name for name in names if name in required or not name.startswith("/humans/")]
        if len(names) > MAX_IMAGE_TOPICS:
            raise InputError(
                f"{len(names)} image topics exceed the limit of {MAX_IMAGE_TOPICS} for a search; "
                "pass --image-topic and --depth-topic"
            )
        images = {}
        for name in names:
            if image := self._probe_topic(name, partial(_classify_image, name)):
                images[name] = image
            elif name in required:
                raise InputError(f"{name} cannot be decoded: {self._errors[name]}")
        return images

    def _choose_topic(self, names: Sequence[str], role: Role) -> str | None:
        """Return the best transport of the one sensor in `names`: complete, then raw or stamped."""
        if len({_remove_transport(name) for name in names}) > 1:
            raise InputError(f"choose one topic with --{role}-topic: {self._describe_topics(names)}")
        topics = [self._storage.topics[name] for name in names]
        min_count = _MIN_TRANSPORT_COMPLETENESS * max((topic.message_count for topic in topics), default=0)
        topics.sort(key=lambda topic: topic.message_type not in (records.IMAGE, records.AUDIO_DATA_STAMPED))
        return next((topic.name for topic in topics if topic.message_count >= min_count), None)

    def _find_colour_topic(self) -> str | None:
        # A depth topic in 8 bits is a visualisation.
        images = [image for image in self._images.values() if image.kind != "depth"]
        cameras = [image for image in images if not _is_depth_visualisation(image.name)] or images
        colour_names = [image.name for image in cameras if image.kind == "colour"]
        return self._choose_topic(colour_names or [image.name for image in cameras], "image")

    def _find_depth_topic(self, colour: _ImageTopic) -> str | None:
        depths = [image for image in self._images.values() if image.kind == "depth" and image is not colour]
        words = _get_camera_words(colour.name)
        siblings = [depth for depth in depths if _get_camera_words(depth.name) == words]
        same_frame = [depth for depth in depths if depth.frame_id and depth.frame_id == colour.frame_id]
        for candidates in (
            [depth for depth in siblings if _REGISTERED_PATTERN.search(depth.name)],
            [depth for depth in siblings if depth in same_frame],
            same_frame,
            [depth for depth in siblings if depth.shape == colour.shape or self._find_camera_info(depth)],
        ):
            if candidates:
                return self._choose_topic([depth.name for depth in candidates], "depth")
        if depths:
            self.warnings.append(
                f"no depth topic matches the viewpoint of {colour.name}; to use one, pass --depth-topic: "
                f"{self._describe_topics([depth.name for depth in depths])}"
            )
        self.warnings += [
            f"{name} is ignored: {why}" for name, why in self._errors.items() if "depth" in name.lower()
        ]
        return None

    def _find_camera_info(self, image: _ImageTopic) -> str | None:
        names, base_name = self._list_topics(records.CAMERA_INFO), _remove_transport(image.name)
        for namespace in (base_name, posixpath.dirname(base_name)):
            if (name := posixpath.join(namespace, "camera_info")) in names:
                return name
        matches = [
            name
            for name in names[:MAX_IMAGE_TOPICS]
            if self._probe_topic(name, _get_frame_id) == image.frame_id
        ]
        return matches[0] if len(matches) == 1 else None

    def _find_audio_info(self, audio_name: str, audio_names: Sequence[str]) -> str | None:
        names, base_name = self._list_topics(records.AUDIO_INFO), _remove_transport(audio_name)
        for name in (
            f"{base_name}_info",
            f"{base_name}/audio_info",
            posixpath.join(posixpath.dirname(base_name), "audio_info"),
        ):
            if name in names:
                return name
        return names[0] if len(names) == len({_remove_transport(name) for name in audio_names}) == 1 else None


def _classify_image(name: str, message: Any) -> _ImageTopic:
    array, lower_name = decode_image(message), name.lower()
    encoding = getattr(message, "encoding", "") or message.format
    is_intensity = _NOT_DEPTH_PATTERN.search(lower_name) or (
        encoding.startswith("mono") and "depth" not in lower_name
    )
    is_depth = array.ndim == 2 and array.itemsize > 1 and not is_intensity
    kind: Literal["colour", "grey", "depth"] = (
        "depth" if is_depth else "grey" if array.ndim == 2 else "colour"
    )
    return _ImageTopic(name, kind, _get_frame_id(message), array.shape[:2])


def _get_frame_id(message: Any) -> str:
    return str(message.header.frame_id).strip("/")


def _remove_transport(name: str) -> str:
    return _TRANSPORT_PATTERN.sub("", name)


def _is_depth_visualisation(name: str) -> bool:
    return re.search(r"(?<![a-z])depth(?!_?cam)", name.lower()) is not None


def _get_camera_words(name: str) -> set[str]:
    """Return the words of a topic's name that identify its camera, such as "head" and "left"."""
    return set(re.findall(r"[a-z]+|\d+", name.lower())) - _GENERIC_WORDS

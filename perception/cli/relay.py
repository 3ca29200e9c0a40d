"""The `relay` command, which the ROS 2 relay node runs as its subprocess."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from perception.cli.options import SettingsOptions, add_settings_options, gallery_option, plugin_option
from perception.common.errors import InputError

if TYPE_CHECKING:
    from perception.files.source_options import SourceOptions
    from perception.scene.recogniser import SceneRecogniser
    from perception.scene.results import TrackEvent

EVENTS_TOPIC = "/percept_twin/events"


@click.command(short_help="Serve the ROS 2 relay node through standard input and output.")
@gallery_option
@click.option("--audio-rate", type=int, metavar="HZ", help="The rate of PCM audio without AudioInfo.")
@click.option("--audio-channels", type=int, metavar="COUNT", help="Its number of channels.")
@click.option(
    "--microphone-array",
    metavar="NAME|FILE",
    help="The geometry of the audio's channels: respeaker, or a YAML file.",
)
@click.option("--person-manager", is_flag=True, help="Leave /humans/persons to hri_person_manager.")
@add_settings_options
@plugin_option
def relay(
    gallery_path: Path,
    audio_rate: int | None,
    audio_channels: int | None,
    microphone_array: str | None,
    person_manager: bool,
    **option_values: Any,
) -> None:
    """Recognise people in the topics that ros/percept_twin_relay.py relays, and return REP-155 messages."""
    from perception.files.source_options import SourceOptions
    from perception.scene.recogniser import SceneRecogniser
    from perception.scene.warm_up import load_models
    from perception.tracking.speakers import load_microphone_array

    if sys.stdin.isatty():
        raise InputError("standard input is a terminal; this command is run by ros/percept_twin_relay.py")
    options = SourceOptions(audio_rate_hz=audio_rate, audio_channels=audio_channels)
    # Python's exit waits for the lock of sys.stdin, which the reader thread would hold.
    input_file = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as output_file:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a plug-in prints must not enter the pipe
        array = load_microphone_array(microphone_array) if microphone_array else None
        gallery, settings = SettingsOptions(**option_values).open_gallery(gallery_path)
        load_models(gallery, settings)
        recogniser = SceneRecogniser(gallery, settings, microphone_array=array)
        serve_relay(recogniser, input_file, output_file, options, has_person_manager=person_manager)


def serve_relay(
    recogniser: SceneRecogniser,
    input_file: BinaryIO,
    output_file: BinaryIO,
    options: SourceOptions,
    *,
    has_person_manager: bool = False,
) -> None:
    """Process the frames of `input_file` up to its end, and write the publications to `output_file`."""
    from perception.files.ros.pipe import RelaySource, encode_frame
    from perception.messages import ImageMessage
    from perception.report.humans import STRING, HumansEncoder
    from perception.report.tracking.result import build_event_fields

    def write_update(encoder: HumansEncoder, events: Sequence[TrackEvent]) -> None:
        publications = encoder.encode_update(tick, frame_size, recogniser.get_views(), events)
        for event in events:
            fields = build_event_fields(event) | {"stamp_ns": encoder.get_stamp_ns(event.tick)}
            publications.append(encoder.create_publication(EVENTS_TOPIC, STRING, json.dumps(fields)))
        for topic, message_type, data, is_latched in publications:
            output_file.write(encode_frame(is_latched, topic, message_type, data))
        output_file.flush()

    encoder, tick, frame_size = None, 0, None
    source = RelaySource(
        input_file, options, on_warning=lambda text: click.echo(f"warning: {text}", err=True)
    )
    output_file.write(encode_frame(0, EVENTS_TOPIC, STRING, b""))  # the node subscribes after this
    output_file.flush()
    for message in source:
        encoder = encoder or HumansEncoder(source.start_time_ns, has_person_manager=has_person_manager)
        tick = message.tick
        if isinstance(message, ImageMessage):
            frame_size = (message.pixels.shape[1], message.pixels.shape[0])
        write_update(encoder, recogniser.process(message))
    if encoder is not None:
        write_update(encoder, recogniser.finish())

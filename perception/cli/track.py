"""The `track` command."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from perception.cli.common import PATH, json_option
from perception.cli.options import SettingsOptions, add_settings_options, gallery_option, plugin_option
from perception.clock import to_seconds

if TYPE_CHECKING:
    from perception.files.sources import Source
    from perception.messages import SensorMessage
    from perception.report.tracking.recorder import TrackRecorder
    from perception.report.tracking.result import TrackingResult
    from perception.scene.recogniser import SceneRecogniser
    from perception.scene.results import TrackEvent

_SIGNAL_EXIT_OFFSET = 128  # as in shells
_PCM_HELP = "of a microphone, or of a PCM topic without AudioInfo."


@click.command()
@click.argument("source_name", metavar="SOURCE")
@gallery_option
@click.option(
    "--out", "output_directory", type=PATH, help="Write tables, a video, a timeline and a bag here."
)
@click.option("--image-topic", metavar="TOPIC", help="A bag's colour topic, or none.")
@click.option("--depth-topic", metavar="TOPIC", help="A bag's depth topic, or none.")
@click.option("--audio-topic", metavar="TOPIC", help="A bag's audio topic, or none.")
@click.option("--audio-device", metavar="DEVICE", help="The microphone that goes with a camera, as in hw:1.")
@click.option("--audio-rate", "audio_rate_hz", type=int, metavar="HZ", help=f"The sample rate {_PCM_HELP}")
@click.option("--audio-channels", type=int, metavar="COUNT", help=f"The channel count {_PCM_HELP}")
@click.option(
    "--reconnect-timeout",
    "reconnect_timeout_s",
    type=float,
    metavar="SECONDS",
    help="End a live source after this time without data. The default is 60.",
)
@click.option(
    "--microphone-array",
    metavar="NAME|FILE",
    help="The geometry of the audio's channels: respeaker, or a YAML file.",
)
@add_settings_options
@plugin_option
@json_option
def track(
    source_name: str,
    gallery_path: Path,
    output_directory: Path | None,
    microphone_array: str | None,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Find who is who, and when, in SOURCE.

    SOURCE is a video or audio file, a ROS 1 or ROS 2 bag, a camera (0), a microphone (mic) or a stream URL.
    A live source prints its events as JSON lines. After Ctrl-C, the command still reports what it has found.
    """
    from perception.files.live_queue import LiveSource
    from perception.files.sources import SourceOptions, open_source
    from perception.report.tracking.result import TrackingResult
    from perception.scene.recogniser import SceneRecogniser
    from perception.scene.warm_up import load_models
    from perception.tracking.speakers import load_microphone_array

    if output_directory:
        from perception.report.tracking.recorder import TIMELINE_FILE, open_recorder

    source_values = {field.name: option_values.pop(field.name, None) for field in fields(SourceOptions)}
    options = SourceOptions(**{name: value for name, value in source_values.items() if value is not None})
    array = load_microphone_array(microphone_array) if microphone_array else None
    gallery, settings = SettingsOptions(**option_values).open_gallery(gallery_path)
    recogniser = SceneRecogniser(gallery, settings, microphone_array=array)
    print_warning_once = cache(lambda warning: click.echo(f"warning: {warning}", err=True))
    start_time_s = time.perf_counter()
    with (
        open_source(source_name, options, partial(load_models, gallery, settings)) as source,
        _stop_on_signals(source) as signals,
    ):
        if isinstance(source, LiveSource):
            source.on_warning = print_warning_once
        with ExitStack() as stack:
            # After an error this frees the resamplers, which soxr would otherwise report as leaked at exit.
            stack.callback(recogniser.finish)
            recorder = None
            if output_directory:
                recorder = stack.enter_context(open_recorder(output_directory, source, recogniser))
            processed_s = _process_source(source, recogniser, recorder, as_json)
            # A signal is the usual end of a live source, but leaves the results of a recording incomplete.
            interruption = signals[0] if signals and not source.is_live else None
            warnings = list(source.warnings)
            if interruption:
                warnings.append(f"stopped by {interruption.name} after {processed_s:.1f} s")
            result = TrackingResult(
                source_name=source.name,
                duration_s=source.duration_s or processed_s,
                processed_s=processed_s,
                processing_s=time.perf_counter() - start_time_s,
                records=recogniser.records,
                warnings=warnings,
                dropped_frame_count=source.dropped_frame_count if isinstance(source, LiveSource) else 0,
            )
            if recorder:
                recorder.write_result(result)
        for warning in warnings:
            print_warning_once(warning)
        _print_result(result, as_json, is_live=source.is_live)
        if output_directory and not as_json:
            click.echo(f"Timeline: {output_directory / TIMELINE_FILE}", err=source.is_live)
    sys.exit(_SIGNAL_EXIT_OFFSET + interruption if interruption else 0)


def _process_source(
    source: Source, recogniser: SceneRecogniser, recorder: TrackRecorder | None, as_json: bool
) -> float:
    """Process every message and end every track. Return the time of the last message in seconds."""
    last_tick = 0
    for message in _show_progress(source):
        events, last_tick = recogniser.process(message), max(last_tick, message.tick)
        _print_live_events(source, events, to_stderr=as_json)
        if recorder:
            recorder.record_message(message, events)
    events = recogniser.finish()
    _print_live_events(source, events, to_stderr=as_json)
    if recorder:
        recorder.record_end(last_tick, events)
    return to_seconds(last_tick)


@contextmanager
def _stop_on_signals(source: Source) -> Iterator[list[signal.Signals]]:
    """Make SIGINT and SIGTERM stop `source` and not the process. Yield the list of signals received."""
    received: list[signal.Signals] = []

    def handle_signal(number: int, frame: object) -> None:
        received.append(signal.Signals(number))
        source.stop()

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, handle_signal))
        yield received


def _show_progress(source: Source) -> Iterable[SensorMessage]:
    if source.is_live or not sys.stderr.isatty():
        return source
    from perception.report.tracking.terminal import show_progress

    return show_progress(source, source.duration_s)


def _print_live_events(source: Source, events: Iterable[TrackEvent], *, to_stderr: bool) -> None:
    """Print a JSON line for each event if `source` is live. If the reader has exited, stop `source`."""
    from perception.report.tracking.result import build_event_fields

    try:
        for event in events if source.is_live else ():
            click.echo(json.dumps(build_event_fields(event)), err=to_stderr)
    except BrokenPipeError:
        source.stop()
        # Later writes, and Python's flush at exit, would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if to_stderr else sys.stdout).fileno())


def _print_result(result: TrackingResult, as_json: bool, *, is_live: bool) -> None:
    """Print the tracks. Standard output of a live source is kept for JSON."""
    from perception.report.tracking.result import iterate_json

    if as_json:
        sys.stdout.writelines(iterate_json(result))
        return
    import rich

    from perception.report.tracking.terminal import build_track_table

    rich.print(build_track_table(result), file=sys.stderr if is_live else sys.stdout)

"""The FFmpeg inputs that the name of a camera, a microphone or a stream denotes."""

import os
import re
import sys
import sysconfig
from dataclasses import dataclass, field

import av
from av.container import InputContainer

from perception.common.errors import InputError
from perception.files.source_options import SourceOptions

URL_SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "rtsps", "tcp", "udp")
OPEN_TIMEOUT_S, READ_TIMEOUT_S = 10, 5

_URL_PATTERN = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(?:.*@)?([\w.:\[\]-]*)", re.DOTALL)
_CAMERA_PATTERN = re.compile(r"\d{1,3}|/dev/video\d+|/dev/v4l/.+")
_MICROPHONE_PATTERN = re.compile(r"mic(?::(.+))?")
_URL_OPTIONS = {
    "protocol_whitelist": "crypto,http,httpproxy,https,rtmp,rtmps,rtp,tcp,tls,udp",  # no local files
    "analyzeduration": "1000000",
}


@dataclass(frozen=True)
class LiveInput:
    """The arguments of `av.open`. Only `name` may be shown, since `address` can hold credentials."""

    name: str
    address: str = field(repr=False)
    device_format: str | None = None
    options: dict[str, str] = field(default_factory=dict)

    def open_container(self) -> InputContainer:
        """Connect. Raise InputError on failure."""
        try:
            timeouts_s = (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
            return av.open(
                self.address, "r", self.device_format, container_options=self.options, timeout=timeouts_s
            )
        except av.ExitError:
            reason = f"no data within {OPEN_TIMEOUT_S} s"
        except av.FFmpegError as error:
            reason = str(error.strerror)
        # Raised outside the handler, so that the exception has no context with the address.
        raise InputError(f"{self.name}: cannot be opened ({reason})")


def parse_live_source(source: str, options: SourceOptions) -> list[LiveInput]:
    """Return the inputs of a live source, or [] if `source` does not name one."""
    if match := _URL_PATTERN.match(source):
        scheme = match[1].lower()
        if scheme not in URL_SCHEMES:
            raise InputError(f"a URL's scheme must be one of {', '.join(URL_SCHEMES)}, got '{scheme}'")
        # Paths and queries hold stream keys and passwords too.
        name, address = f"{scheme}://{match[2]}", scheme + source[len(scheme) :]
        transport = {"rtsp_flags": "prefer_tcp"} if scheme == "rtsp" else {}
        return [LiveInput(name, address, None, _URL_OPTIONS | transport)]
    if match := _MICROPHONE_PATTERN.fullmatch(source):
        return [_create_microphone(match[1] or options.audio_device or "default", options)]
    if _CAMERA_PATTERN.fullmatch(source):
        microphones = [_create_microphone(options.audio_device, options)] if options.audio_device else []
        return [_create_camera(source), *microphones]
    return []


def _create_camera(device: str) -> LiveInput:
    if _get_platform() == "darwin":
        return LiveInput(f"camera {device}", f"{device}:none", "avfoundation", {"framerate": "30"})
    path = f"/dev/video{device}" if device.isdigit() else device
    return LiveInput(path, path, "v4l2", {"timestamps": "abs"})  # ALSA's timestamps are absolute too


def _create_microphone(device: str, options: SourceOptions) -> LiveInput:
    if _get_platform() == "darwin":
        return LiveInput(f"microphone {device}", f"none:{device}", "avfoundation")
    # The ALSA library in PyAV's wheels looks in the directories of the machine that built it.
    os.environ.setdefault("ALSA_CONFIG_DIR", "/usr/share/alsa")
    os.environ.setdefault("ALSA_PLUGIN_DIR", f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/alsa-lib")
    requested = {
        "sample_rate": options.audio_rate_hz,
        "ch_layout": options.audio_channels and f"{options.audio_channels}C",
    }
    return LiveInput(
        f"microphone {device}", device, "alsa", {key: str(value) for key, value in requested.items() if value}
    )


def _get_platform() -> str:
    if sys.platform not in ("linux", "darwin"):
        raise InputError(f"cameras and microphones are supported on Linux and macOS, got {sys.platform}")
    return sys.platform

"""The options that select what is read from a source."""

from dataclasses import dataclass

from perception.common.audio import check_sample_rate
from perception.common.errors import InputError

NO_TOPIC = "none"


@dataclass(frozen=True)
class SourceOptions:
    """What to read from a source.

    Parameters
    ----------
    image_topic, depth_topic, audio_topic : str, optional
        A bag's topics, or "none" to read no topic of that kind. By default they are found.
    audio_device : str, optional
        The microphone that accompanies a camera, such as "default" or "hw:1". By default none is opened.
    audio_rate_hz, audio_channels : int, optional
        The format to request from a microphone, or that of a PCM topic without AudioInfo.
    reconnect_timeout_s : float, default=60
        A live input ends after this time without data. It may be infinite.
    """

    image_topic: str | None = None
    depth_topic: str | None = None
    audio_topic: str | None = None
    audio_device: str | None = None
    audio_rate_hz: int | None = None
    audio_channels: int | None = None
    reconnect_timeout_s: float = 60.0

    def __post_init__(self) -> None:
        if self.audio_rate_hz is not None:
            check_sample_rate(self.audio_rate_hz, source="--audio-rate")
        if self.audio_channels is not None and self.audio_channels < 1:
            raise InputError(f"--audio-channels must be at least 1, got {self.audio_channels}")
        if not self.reconnect_timeout_s >= 0:
            raise InputError(f"--reconnect-timeout must be at least 0, got {self.reconnect_timeout_s}")

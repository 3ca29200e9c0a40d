"""Writer of a ROS 2 bag of REP-155 topics."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError

from perception.common.errors import InputError
from perception.report.humans import HumansEncoder, Publication
from perception.scene.results import TrackEvent, TrackView

_NO_LIMIT = QosTime(0, 0)
_LATCHED_QOS = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _NO_LIMIT, _NO_LIMIT, QosLiveliness.AUTOMATIC, _NO_LIMIT, avoid_ros_namespace_conventions=False,
)  # fmt: skip


class HumansBagWriter:
    """Writes an owner-only bag in MCAP storage. As a context manager, it completes the bag after any error.

    Parameters
    ----------
    path : Path
        The bag's directory, which must not exist.
    start_time_ns : int
        The stamp of tick 0.
    """

    def __init__(self, path: Path, start_time_ns: int) -> None:
        self._encoder = HumansEncoder(start_time_ns)
        try:
            self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
            self._writer.open()
        except WriterError:
            raise InputError(f"cannot write the bag {path}: it exists already") from None
        self._restrict_permissions()
        self._connections: dict[str, Connection] = {}
        self._tick = 0
        self._is_closed = False
        # Ctrl-C is raised only in the main thread, so it cannot leave half a record.
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._last_write = self._executor.submit(lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def write(
        self,
        tick: int,
        frame_size: tuple[int, int] | None,
        views: Sequence[TrackView],
        events: Sequence[TrackEvent],
    ) -> None:
        """Write one update. The arguments are those of `HumansEncoder.encode_update`."""
        self._tick = max(self._tick, tick)
        if publications := self._encoder.encode_update(self._tick, frame_size, views, events):
            self._last_write.result()
            stamp_ns = self._encoder.get_stamp_ns(self._tick)
            self._last_write = self._executor.submit(self._write_publications, stamp_ns, publications)

    def close(self) -> None:
        """Publish that nobody is tracked, and write the index. A second call does nothing."""
        if self._is_closed:
            return
        self._is_closed = True
        with self._executor:
            try:
                self.write(self._tick, None, [], [])
                self._last_write.result()
            finally:
                self._executor.submit(self._close_writer).result()

    def _write_publications(self, stamp_ns: int, publications: Sequence[Publication]) -> None:
        for topic, message_type, data, is_latched in publications:
            if topic not in self._connections:
                self._connections[topic] = self._writer.add_connection(
                    topic,
                    message_type,
                    typestore=self._encoder.typestore,
                    offered_qos_profiles=[_LATCHED_QOS] if is_latched else [],
                )
            self._writer.write(self._connections[topic], stamp_ns, data)

    def _close_writer(self) -> None:
        self._writer.close()
        self._restrict_permissions()

    def _restrict_permissions(self) -> None:
        self._writer.path.chmod(0o700)
        for path in self._writer.path.iterdir():
            path.chmod(0o600)

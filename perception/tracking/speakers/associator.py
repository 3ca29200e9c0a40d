"""The online association of speech with faces."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from perception.clock import to_ticks
from perception.common.arrays import Floats, Pixels
from perception.common.audio import MAX_AMPLITUDE, check_sample_rate, has_valid_samples
from perception.common.errors import InputError
from perception.face.mesh import FaceMesh
from perception.messages import AudioMessage
from perception.tracking.speakers.belief import FaceBelief, FaceEvidence
from perception.tracking.speakers.clustering import MAX_SPEAKER_COUNT, SpeakerClusterer
from perception.tracking.speakers.direction import DirectionEstimator, compute_direction_ratio
from perception.tracking.speakers.embedding import compute_embedding
from perception.tracking.speakers.lips import LipTracker
from perception.tracking.speakers.microphone_array import MicrophoneArray
from perception.tracking.speakers.overlap import detect_overlap
from perception.tracking.speakers.replay import ReplayDetector
from perception.tracking.speakers.segmentation import Excerpt, SpeechSegmenter
from perception.tracking.speakers.synchrony import align_audio, compute_audio_features
from perception.voice.frames import SAMPLE_RATE_HZ

# A face gets speech only if it is much more probable than an unseen speaker, and than the other faces.
_MIN_ODDS_AGAINST_NO_FACE, _MIN_PROBABILITY = 15.0, 0.8
_ACCEPTANCE_PROBABILITY, _REJECTION_PROBABILITY = 0.98, 0.05  # between them, speech is held back
# Two similar voices can share a speaker id, and usually take turns at a pause.
_MAX_PERSISTENCE, _MAX_PERSISTENCE_AFTER_PAUSE = 0.98, 0.8
_MAX_HOLD_TICKS = to_ticks(3)  # from the end of a segment
_MAX_PAUSE_TICKS = to_ticks(0.7)  # a shorter pause is part of a turn


@dataclass(frozen=True, eq=False)
class SpeechSegment:
    """About a second of one speaker's turn.

    Attributes
    ----------
    start_tick, end_tick : int
        The segments of one turn abut.
    samples : ndarray of float32, shape (sample_count,)
        They end at `end_tick`, and may omit a pause at the start.
    rate_hz : int
    speaker : int
        The id of the voice, from 1.
    face_track : int or None
        The face that speaks, or None if the speaker is out of view or it is unclear who speaks.
    probability : float
        The probability that `face_track` is the speaker; 1 if it is None.
    is_overlapped : bool
        Whether several people speak at once. Such speech is no evidence of anyone's identity.
    """

    start_tick: int
    end_tick: int
    samples: Floats
    rate_hz: int
    speaker: int
    face_track: int | None = None
    probability: float = 1.0
    is_overlapped: bool = False


@dataclass(eq=False)
class _PendingSegment:
    segment: SpeechSegment
    persistence: float
    is_replay: bool
    evidence: dict[int, FaceEvidence]
    is_resolved: bool = False


class SpeakerAssociator:
    """Splits audio into speakers' turns, and gives each to the face that speaks it or to none.

    Pass faces and audio in time order. Segments are returned in time order too: about 0.7 s after their end,
    or up to 3 s after it while their face is unclear.

    Parameters
    ----------
    microphone_array : MicrophoneArray, optional
        With it, the direction of arrival is evidence too.
    """

    def __init__(self, microphone_array: MicrophoneArray | None = None) -> None:
        self._min_channel_count = max(microphone_array.channels) + 1 if microphone_array else 1
        self._direction_estimator = DirectionEstimator(microphone_array) if microphone_array else None
        self._segmenter: SpeechSegmenter | None = None
        self._clusterer, self._replay_detector = SpeakerClusterer(), ReplayDetector()
        self._lips: dict[int, LipTracker] = {}
        self._beliefs: dict[int, FaceBelief] = {}
        self._pending: deque[_PendingSegment] = deque()
        self._last_segment: SpeechSegment | None = None
        self._tick = 0

    @property
    def needs_lip_motion(self) -> bool:
        """Whether a face is new or moves its lips, so that `observe_face` needs its full rate."""
        return any(lips.is_active(self._tick) for lips in self._lips.values())

    def observe_face(self, track: int, tick: int, pixels: Pixels, face: FaceMesh, azimuth_rad: float) -> None:
        """Record `face` in the whole frame `pixels`. `azimuth_rad` is positive to the camera's left."""
        self._tick = max(self._tick, tick)
        if track not in self._lips:
            self._lips[track] = LipTracker(tick)
        self._lips[track].observe_face(tick, pixels, face, azimuth_rad)

    def end_face(self, track: int) -> None:
        """Discard a face. No later segment refers to it, so call `finish` first at the end of a source."""
        self._lips.pop(track, None)
        self._beliefs = {speaker: belief.remove_face(track) for speaker, belief in self._beliefs.items()}
        for pending in self._pending:
            pending.evidence.pop(track, None)
            if pending.segment.face_track == track:
                pending.segment = replace(pending.segment, face_track=None, probability=1.0)

    def observe_audio(self, message: AudioMessage) -> list[SpeechSegment]:
        """Process the next chunk of audio, and return the segments that are now final."""
        self._validate_message(message)
        self._tick = max(self._tick, message.tick)
        if self._segmenter and not self._segmenter.is_continued_by(message):
            self._end_stream()
        self._segmenter = self._segmenter or SpeechSegmenter(message)
        self._add_excerpts(self._segmenter.process_message(message))
        return self._release_segments(message.tick - _MAX_HOLD_TICKS)

    def finish(self) -> list[SpeechSegment]:
        """End the audio stream, and return all remaining segments."""
        self._end_stream()
        return self._release_segments(float("inf"))

    def _validate_message(self, message: AudioMessage) -> None:
        check_sample_rate(message.rate_hz, source="AudioMessage.rate_hz")
        if message.samples.ndim != 2 or not message.samples.shape[1]:
            raise InputError(
                f"AudioMessage.samples must have shape (sample_count, channels), got {message.samples.shape}"
            )
        if message.samples.shape[1] < self._min_channel_count:
            raise InputError(
                f"the microphone array needs audio with at least {self._min_channel_count} channels, "
                f"got {message.samples.shape[1]}"
            )
        if not has_valid_samples(message.samples):
            raise InputError(f"AudioMessage.samples must be finite and below {MAX_AMPLITUDE:g} in magnitude")

    def _end_stream(self) -> None:
        if self._segmenter:
            self._add_excerpts(self._segmenter.finish())
        self._segmenter = None

    def _add_excerpts(self, excerpts: Iterable[Excerpt]) -> None:
        for excerpt in excerpts:
            speech, is_overlapped = excerpt.context[excerpt.speech], detect_overlap(excerpt)
            embedding = compute_embedding(speech)
            speaker, persistence = self._clusterer.assign_speaker(
                embedding, len(speech) / SAMPLE_RATE_HZ, is_overlapped=is_overlapped
            )
            follows_pause = excerpt.speech.start == excerpt.core.start
            persistence = min(
                persistence, _MAX_PERSISTENCE_AFTER_PAUSE if follows_pause else _MAX_PERSISTENCE
            )
            original_tick = self._replay_detector.find_original(embedding, excerpt.start_tick)
            if any(item.segment.start_tick == original_tick for item in self._get_unresolved(speaker)):
                self._resolve_speaker(speaker, is_due=True)
            segment = SpeechSegment(
                excerpt.start_tick,
                excerpt.end_tick,
                excerpt.context[excerpt.core],
                SAMPLE_RATE_HZ,
                speaker,
                is_overlapped=is_overlapped,
            )
            evidence = self._collect_evidence(excerpt)
            self._pending.append(_PendingSegment(segment, persistence, original_tick is not None, evidence))
            self._resolve_speaker(speaker, is_due=False)

    def _get_unresolved(self, speaker: int) -> list[_PendingSegment]:
        return [item for item in self._pending if item.segment.speaker == speaker and not item.is_resolved]

    def _collect_evidence(self, excerpt: Excerpt) -> dict[int, FaceEvidence]:
        interval = excerpt.start_tick, excerpt.end_tick
        azimuths_rad = {
            track: azimuth_rad
            for track, lips in self._lips.items()
            if (azimuth_rad := lips.compute_azimuth(*interval)) is not None
        }
        if not azimuths_rad:
            return {}
        features, estimator = compute_audio_features(excerpt), self._direction_estimator
        response = estimator.compute_response(excerpt.channels) if estimator else None
        evidence = {}
        for track, azimuth_rad in azimuths_rad.items():
            motion = self._lips[track].get_motion(*interval)
            direction_ratio = 1.0 if response is None else compute_direction_ratio(response, azimuth_rad)
            evidence[track] = FaceEvidence(motion, align_audio(features, motion), direction_ratio)
        return evidence

    def _resolve_speaker(self, speaker: int, *, is_due: bool) -> None:
        """Assign all unresolved segments of `speaker` together, if their face is clear or they are due."""
        run = self._get_unresolved(speaker)
        single_voice = [item for item in run if not item.segment.is_overlapped]
        evidence: dict[int, list[FaceEvidence]] = {}
        for item in single_voice:
            for track, face_evidence in item.evidence.items():
                evidence.setdefault(track, []).append(face_evidence)
        persistence = 0.0 if any(item.is_replay for item in run) else (single_voice or run)[0].persistence
        belief = self._beliefs.get(speaker, FaceBelief()).update(evidence, persistence)
        probabilities = belief.compute_probabilities(evidence)
        best_track = max(probabilities, key=probabilities.__getitem__, default=-1)
        probability = probabilities.get(best_track, 0)
        expects_evidence = best_track in run[-1].evidence and run[-1].evidence[best_track].has_lips
        if expects_evidence and not is_due and _REJECTION_PROBABILITY < probability < _ACCEPTANCE_PROBABILITY:
            return
        if single_voice:
            self._store_belief(speaker, belief)
        no_face = 1 - sum(probabilities.values())
        is_assigned = probability >= max(_MIN_PROBABILITY, _MIN_ODDS_AGAINST_NO_FACE * no_face)
        for item in run:
            item.is_resolved = True
            is_still = best_track in item.evidence and item.evidence[best_track].is_still
            if is_assigned and not is_still:
                item.segment = replace(item.segment, face_track=best_track, probability=probability)

    def _store_belief(self, speaker: int, belief: FaceBelief) -> None:
        self._beliefs.pop(speaker, None)  # the dictionary's order is that of the latest speech
        self._beliefs[speaker] = belief
        if len(self._beliefs) > MAX_SPEAKER_COUNT:
            del self._beliefs[next(iter(self._beliefs))]

    def _release_segments(self, due_tick: float) -> list[SpeechSegment]:
        """Return the leading resolved segments, after resolving those that ended by `due_tick`."""
        segments = []
        while self._pending and (
            self._pending[0].is_resolved or self._pending[0].segment.end_tick <= due_tick
        ):
            if not self._pending[0].is_resolved:
                self._resolve_speaker(self._pending[0].segment.speaker, is_due=True)
            self._last_segment = _join_turn(self._last_segment, self._pending.popleft().segment)
            segments.append(self._last_segment)
        return segments


def _join_turn(previous: SpeechSegment | None, segment: SpeechSegment) -> SpeechSegment:
    """Make `segment` start where `previous` ends, if it continues that turn or overlaps it by clock drift."""
    if previous is None or previous.end_tick >= segment.end_tick:
        return segment
    is_same_speaker = (previous.speaker, previous.face_track) == (segment.speaker, segment.face_track)
    if segment.start_tick - previous.end_tick < (_MAX_PAUSE_TICKS if is_same_speaker else 0):
        return replace(segment, start_tick=previous.end_tick)
    return segment

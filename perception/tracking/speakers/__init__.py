"""Online speaker diarisation, and the association of each speaker with a face."""

from perception.tracking.speakers.associator import SpeakerAssociator, SpeechSegment
from perception.tracking.speakers.microphone_array import MicrophoneArray, load_microphone_array

__all__ = ["MicrophoneArray", "SpeakerAssociator", "SpeechSegment", "load_microphone_array"]

"""The components that serve the voice features of a format 1 gallery."""

from typing import Any

GALLERY_COMPONENTS: dict[str, dict[str, Any]] = {
    "voice.statistics": {"use": "voice.format1_statistics"},
    "voice.supervectors": {"options": {"use_embedding": False}},
    "voice.fusion": {},
}
"""Maps a component id to the fields (`use`, `options`) that replace its own. Listed units are refitted."""

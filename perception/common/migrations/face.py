"""The components that serve the face features of a format 1 gallery."""

from typing import Any

GALLERY_COMPONENTS: dict[str, dict[str, Any]] = {
    "face.texture": {"use": "face.texture_format_1"},
    "unit.centred_cosine": {},
    "unit.cosine_templates": {},
}
"""Maps a component id to the fields (`use`, `options`) that replace its own. Listed units are refitted."""

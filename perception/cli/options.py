"""The options that select a gallery and its settings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from perception.cli.common import PATH, set_option
from perception.common.errors import InputError

if TYPE_CHECKING:
    from perception.common.config.document import ConfigDocument
    from perception.gallery import Gallery
    from perception.settings import Settings

gallery_option = click.option("--gallery", "gallery_path", required=True, type=PATH, help="The gallery file.")
plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="MODULE",
    help="Allow the gallery to import this module of yours. Repeat for several.",
)


def add_settings_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add `--settings` and `--set`."""
    file_option = click.option(
        "--settings", "settings_path", type=PATH, help="A settings file, such as `tune` writes."
    )
    return file_option(set_option(command))


def add_method_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add `--preset`, `--method`, `--settings` and `--set`."""
    preset_option = click.option("--preset", help="adaptive (the default), learned or paper.")
    method_option = click.option(
        "--method", "methods", multiple=True, metavar="MODALITY=NAME", help="As in face=sface."
    )
    return preset_option(method_option(add_settings_options(command)))


@dataclass(frozen=True)
class SettingsOptions:
    """The values of the options above."""

    settings_path: Path | None = None
    assignments: tuple[str, ...] = ()
    preset: str | None = None
    methods: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()

    def build_settings(self, base: Settings | None = None) -> Settings:
        """Apply the options to `base`, a gallery's settings, whose pathways and units they may not change."""
        from perception.settings import SettingsFile

        settings = self._build_document(base).validate(SettingsFile).perception
        if base and (settings.preset != base.preset or settings.pipeline_spec != base.pipeline_spec):
            raise InputError(
                f"this gallery was enrolled with the {base.preset} preset and its own pathways and units, "
                "which cannot change; enrol into a new gallery"
            )
        return settings

    def get_trusted_plugins(self) -> set[str]:
        """Return the plug-ins that the user named, as opposed to those that a gallery file names."""
        section = self._build_document(None).data.get("perception")
        groups = [section.get(key) for key in ("pathways", "units")] if isinstance(section, dict) else []
        specs = [spec for group in groups if isinstance(group, dict) for spec in group.values()]
        return {*self.plugins, *(str(spec.get("use")) for spec in specs if isinstance(spec, dict))}

    def open_gallery(self, path: Path) -> tuple[Gallery, Settings]:
        """Load the gallery at `path`, and return it with its settings after the options are applied."""
        from perception.gallery import Gallery

        gallery = Gallery.load(path, plugins=self.get_trusted_plugins())
        return gallery, self.build_settings(gallery.settings)

    def _build_document(self, base: Settings | None) -> ConfigDocument:
        from perception.common.config.document import ConfigDocument

        document = ConfigDocument({"perception": base.model_dump(mode="json")} if base else {}, {})
        if self.settings_path:
            document = document.merge_overrides(ConfigDocument.read(self.settings_path))
        if self.preset:
            document = document.with_value("perception.preset", self.preset.lower(), source="--preset")
        for assignment in (*(f"perception.methods.{method}" for method in self.methods), *self.assignments):
            document = document.with_assignment(assignment)
        return document

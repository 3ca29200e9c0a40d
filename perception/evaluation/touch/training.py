"""Training of a touch model of any method."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from perception.common.errors import InputError, suggest_name
from perception.evaluation.touch.model import TouchModel, require_torch
from perception.files.touches import Capture
from perception.settings.methods import load_methods
from perception.touch.networks.settings import NETWORK_METHODS, PAPER_EPOCHS, NetworkSettings

if TYPE_CHECKING:
    from perception.evaluation.touch.gallery_model import TrainingExample

MAX_GESTURES = 50

type ProgressCallback = Callable[[int, float | None], None]
"""Takes the number of completed steps, and the training loss if a step is an epoch."""
type ProgressFactory = Callable[[str, int | None], AbstractContextManager[ProgressCallback]]
"""Takes the description of a training stage and its number of steps, if known."""


def ignore_progress(description: str, total: int | None) -> AbstractContextManager[ProgressCallback]:
    return nullcontext(lambda completed, loss: None)


def get_source_file(capture: Capture) -> str:
    return capture.source.rpartition(":")[0]


@dataclass(frozen=True)
class TrainingConfig:
    """A method and, for a network, its hyperparameters. `epochs` defaults to the value in the paper."""

    settings: NetworkSettings = NetworkSettings(method="adaptive")
    epochs: int | None = None

    def __post_init__(self) -> None:
        methods = (*load_methods("touch"), *NETWORK_METHODS)
        if self.method not in methods:
            raise InputError(f"unknown touch method '{self.method}'; {suggest_name(self.method, methods)}")
        if self.is_network:
            require_torch()
        elif self.epochs or self.settings != NetworkSettings(method=self.method, seed=self.settings.seed):
            raise InputError(
                f"network options require one of the methods {', '.join(NETWORK_METHODS)}, "
                f"got '{self.method}'"
            )

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def is_network(self) -> bool:
        return self.method in NETWORK_METHODS

    @property
    def epoch_count(self) -> int:
        return self.epochs or PAPER_EPOCHS[self.method]


class Trainer:
    """Fits models to subsets of one set of captures. Enrolment features are extracted once and reused."""

    def __init__(
        self,
        captures: Sequence[Capture],
        config: TrainingConfig,
        *,
        progress: ProgressFactory = ignore_progress,
    ) -> None:
        self._captures, self._config, self._progress = captures, config, progress
        self._examples: list[TrainingExample] = []

    def fit(
        self, *, excluded_subjects: Sequence[str] = (), checkpoint_path: Path | None = None
    ) -> TouchModel:
        """Fit a model to the captures of all other subjects. Only a network uses `checkpoint_path`."""
        captures = self._select_captures(excluded_subjects)
        gesture_count = len({capture.gesture for capture in captures})
        if not 2 <= gesture_count <= MAX_GESTURES:
            raise InputError(
                f"{get_source_file(self._captures[0])}: training requires from 2 to {MAX_GESTURES} gestures, "
                f"got {gesture_count}"
            )
        if self._config.is_network:
            suffix = f" without {', '.join(excluded_subjects)}" if excluded_subjects else ""
            return self._fit_network(captures, checkpoint_path, self._config.method + suffix)
        return self._fit_units(excluded_subjects)

    def check_checkpoint(self, path: Path, *, excluded_subjects: Sequence[str] = ()) -> None:
        """Raise the InputError that `fit` would raise for this `checkpoint_path`, without training."""
        if self._config.is_network:
            from perception.evaluation.touch.network_training import check_checkpoint

            captures = self._select_captures(excluded_subjects)
            check_checkpoint(captures, self._config.settings, epochs=self._config.epoch_count, path=path)

    def _select_captures(self, excluded_subjects: Sequence[str]) -> list[Capture]:
        return [capture for capture in self._captures if capture.subject not in excluded_subjects]

    def _fit_units(self, excluded_subjects: Sequence[str]) -> TouchModel:
        from perception.evaluation.touch.gallery_model import GalleryClassifier, extract_examples

        if not self._examples:
            examples = []
            with self._progress("Extracting features", len(self._captures)) as update_progress:
                for example in extract_examples(self._captures, self._config.method):
                    examples.append(example)
                    update_progress(len(examples), None)
            self._examples = examples
        examples = [example for example in self._examples if example.subject not in excluded_subjects]
        with self._progress("Fitting and calibrating", None):
            return GalleryClassifier.from_examples(examples, self._config.method)

    def _fit_network(
        self, captures: Sequence[Capture], checkpoint_path: Path | None, description: str
    ) -> TouchModel:
        from perception.evaluation.touch.network_training import train_network

        settings, epochs = self._config.settings, self._config.epoch_count
        with self._progress(description, epochs) as update_progress:
            return train_network(
                captures, settings, epochs=epochs, checkpoint_path=checkpoint_path, on_epoch=update_progress
            )

"""Seeded, resumable training of a touch network, on a GPU if one is available."""

import json
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.optim import SGD, Adam, Optimizer

from perception.common.arrays import Array, Ints
from perception.common.errors import InputError
from perception.common.output_paths import check_writable
from perception.common.storage import StoredArrays, load_arrays, save_arrays
from perception.files.touches import Capture
from perception.touch.networks.architectures import Network, build_network
from perception.touch.networks.classifier import NetworkClassifier, split_windows, to_numpy
from perception.touch.networks.settings import NetworkSettings

_FILE_KIND, _FORMAT_VERSION = "touch checkpoint", 1
_CHECKPOINT_INTERVAL_S = 30
_REFUSAL = "refusing to overwrite it: remove it or choose another path"
_MAX_GRADIENT_NORM = 1.0  # LSTM gradients occasionally explode over 432 time steps.


def train_network(
    captures: Sequence[Capture],
    settings: NetworkSettings,
    *,
    epochs: int,
    checkpoint_path: Path | None = None,
    on_epoch: Callable[[int, float], None] = lambda epoch, loss: None,
) -> NetworkClassifier:
    """Train until `epochs` epochs are complete, calling `on_epoch(epoch, loss)` after each.

    Training resumes from `checkpoint_path` if it exists; see `check_checkpoint`. Each epoch has its own seed,
    so a resumed run ends with the same weights as an uninterrupted one.
    """
    gestures, counts, labels = _build_training_set(captures)
    run_key = _compute_run_key(settings, gestures, counts, labels)
    checkpoint = _load_checkpoint(checkpoint_path, run_key, epochs) if checkpoint_path else None
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        _seed_epoch(settings.seed, 0)
        network = build_network(settings, len(gestures))
        inputs = torch.cat([network.preprocess(batch) for batch in torch.split(torch.from_numpy(counts), 64)])
        network.fit_standardisation(inputs[:: 1 + len(inputs) // 1000])
        optimiser = _create_optimiser(network.to(device), settings)
        completed_epochs = _restore_checkpoint(checkpoint, network, optimiser) if checkpoint else 0
        inputs, targets = inputs.to(device), torch.from_numpy(labels).to(device)
        last_save_s = time.monotonic()
        for epoch in range(completed_epochs + 1, epochs + 1):
            _seed_epoch(settings.seed, epoch)
            loss = _train_epoch(network, optimiser, inputs, targets, settings.batch_size)
            if not np.isfinite(loss):
                raise InputError(
                    f"training diverged in epoch {epoch}; use a learning rate below {settings.learning_rate}"
                )
            if checkpoint_path and (
                epoch == epochs or time.monotonic() - last_save_s > _CHECKPOINT_INTERVAL_S
            ):
                _save_checkpoint(checkpoint_path, run_key, epoch, network, optimiser)
                last_save_s = time.monotonic()
            on_epoch(epoch, loss)
    return NetworkClassifier(settings, gestures, network.cpu().eval())


def check_checkpoint(
    captures: Sequence[Capture], settings: NetworkSettings, *, epochs: int, path: Path
) -> None:
    """Raise InputError unless `path` is free, or holds at most `epochs` epochs of this same training."""
    _load_checkpoint(path, _compute_run_key(settings, *_build_training_set(captures)), epochs)


def _build_training_set(captures: Sequence[Capture]) -> tuple[tuple[str, ...], Array, Ints]:
    """Return the gestures, the sensor counts of every window, and each window's gesture index."""
    gestures = tuple(sorted({capture.gesture for capture in captures}))
    windows = [np.rint(split_windows(capture.to_observation())).astype(np.int16) for capture in captures]
    labels = np.repeat([gestures.index(capture.gesture) for capture in captures], list(map(len, windows)))
    return gestures, np.concatenate(windows), labels


def _compute_run_key(settings: NetworkSettings, gestures: Sequence[str], counts: Array, labels: Ints) -> str:
    return json.dumps([asdict(settings), gestures, zlib.crc32(counts.data), zlib.crc32(labels.data)])


def _seed_epoch(seed: int, epoch: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))


def _create_optimiser(network: Network, settings: NetworkSettings) -> Optimizer:
    if settings.optimiser == "sgd":
        return SGD(network.parameters(), settings.learning_rate, momentum=0.9)
    return Adam(network.parameters(), settings.learning_rate)


def _train_epoch(
    network: Network, optimiser: Optimizer, inputs: Tensor, targets: Tensor, batch_size: int
) -> float:
    """Run one pass over shuffled mini-batches, and return the mean cross-entropy."""
    total_loss = torch.zeros((), device=inputs.device)
    for batch in torch.split(torch.randperm(len(inputs)), batch_size):
        loss = torch.nn.functional.cross_entropy(network(inputs[batch]), targets[batch])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        optimiser.step()
        total_loss += loss.detach() * len(batch)
    return float(total_loss) / len(inputs)


def _save_checkpoint(path: Path, run_key: str, epoch: int, network: Network, optimiser: Optimizer) -> None:
    tensors = dict(network.state_dict())
    for name, parameter in network.named_parameters():
        tensors |= {f"{name}/{state_key}": state for state_key, state in optimiser.state[parameter].items()}
    header = {"run": run_key, "epoch": epoch}
    save_arrays(path, to_numpy(tensors), kind=_FILE_KIND, version=_FORMAT_VERSION, header=header)


def _load_checkpoint(path: Path, run_key: str, max_epoch: int) -> StoredArrays | None:
    """Return the checkpoint at `path`, or None if there is none. Raise InputError if it cannot be resumed."""
    check_writable(path)
    if not (path.exists() and path.stat().st_size):
        return None
    try:
        stored = load_arrays(path, kind=_FILE_KIND, version=_FORMAT_VERSION)
    except InputError as error:
        raise InputError(f"{error}; {_REFUSAL}") from None
    (stored_settings, *stored_data), (settings, *data) = map(json.loads, (stored.header["run"], run_key))
    differences = [
        f"{name} {stored_settings.get(name)}, not {value}"
        for name, value in settings.items()
        if stored_settings.get(name) != value
    ]
    if stored_data != data:
        differences.append("other captures")
    if stored.header["epoch"] > max_epoch:
        differences.append(f"{stored.header['epoch']} epochs, more than {max_epoch}")
    if differences:
        raise InputError(
            f"{path} is the checkpoint of a training with {' and '.join(differences)}; {_REFUSAL}"
        )
    return stored


def _restore_checkpoint(stored: StoredArrays, network: Network, optimiser: Optimizer) -> int:
    """Load the weights and the optimiser's state, and return the number of completed epochs."""
    network.load_state_dict({name: torch.tensor(stored.arrays[name]) for name in network.state_dict()})
    parameters = dict(network.named_parameters())
    for key, array in stored.arrays.items():
        name, _, state_key = key.partition("/")
        if state_key:  # A moment estimate has its parameter's memory format; a step count is a scalar.
            state = torch.empty_like(parameters[name]) if array.ndim else torch.empty(())
            optimiser.state[parameters[name]][state_key] = state.copy_(torch.tensor(array))
    return int(stored.header["epoch"])

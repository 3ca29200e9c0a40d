"""Train assets/speakers/overlap.safetensors: python -m scripts.train_overlap_detector DIRECTORY

DIRECTORY is voices_libri/background. Its speakers, at random speeds, and some of the twin's voices are mixed
in pairs, with reverberation and noise. Training requires Torch, and takes about 3 minutes on one core.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import soxr
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from perception.common.arrays import Array, Floats
from perception.files.audio import read_audio
from perception.tracking.speakers import overlap
from perception.voice.frames import SAMPLE_RATE_HZ
from scripts.voice_augmentation import add_reverberation, draw_noise
from sim.people.population import draw_person
from sim.people.utterances import generate_enrolment_utterances
from sim.scenario.population import PopulationSettings

VOICE_LENGTH, VERSIONS_PER_VOICE = 8 * SAMPLE_RATE_HZ, 4
SYNTHETIC_VOICE_COUNT, SYNTHETIC_SEED = 14, 9300
BATCH_SIZE, CROP_FRAME_COUNT, MARGIN_FRAME_COUNT = 32, 24, 3
ACTIVE_POWER = 0.03  # relative to the mean of the louder voice
LEARNING_RATE = 5e-3


class OverlapNetwork(nn.Module):
    """The network that `perception.tracking.speakers.overlap` runs."""

    def __init__(self) -> None:
        super().__init__()
        self.layers, channel_count, height = nn.ModuleList(), 2, 128
        for output_count, frame_count, bin_count, stride in overlap.LAYER_SHAPES:
            self.layers.append(nn.Conv2d(channel_count, output_count, (frame_count, bin_count), (1, stride)))
            channel_count, height = output_count, (height - bin_count) // stride + 1
        self.head = nn.Conv1d(channel_count * height, 48, overlap.HEAD_FRAME_COUNT)
        self.output = nn.Linear(48, 1)
        for layer in (*self.layers, self.head):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        activations = inputs.permute(0, 3, 1, 2)
        for layer in self.layers:
            activations = layer(activations).relu()
        hidden = self.head(activations.permute(0, 3, 1, 2).flatten(1, 2)).relu()
        return self.output(hidden.transpose(1, 2))[..., 0]


def iterate_voices(directory: Path, rng: np.random.Generator) -> Iterator[Floats]:
    for path in sorted(directory.glob("*/*.flac")):
        yield np.concatenate([audio.samples for audio in read_audio(path)])
    for index in range(SYNTHETIC_VOICE_COUNT):
        person = draw_person(SYNTHETIC_SEED, index, PopulationSettings())
        yield np.concatenate(list(generate_enrolment_utterances(person, rng, string_count=3)))


def compute_voice_spectra(samples: Floats, rng: np.random.Generator) -> Array:
    """Return (versions, 2, frames, bins): the dry and the reverberant spectra of a voice at random speeds."""
    rates_hz = SAMPLE_RATE_HZ * rng.lognormal(0, 0.1, VERSIONS_PER_VOICE)
    dry = np.float32(
        [np.resize(soxr.resample(samples, SAMPLE_RATE_HZ, rate), VOICE_LENGTH) for rate in rates_hz]
    )
    signals = np.stack([dry, add_reverberation(torch.tensor(dry)).numpy()], axis=1)
    return normalise_power(overlap.compute_spectra(signals))


def normalise_power(spectra: Array) -> Array:
    return spectra / np.sqrt(np.square(np.abs(spectra)).mean(axis=(-2, -1), keepdims=True))


def draw_batch(voices: Array, noises: Array, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return the inputs, and whether two voices are active in each frame. A third have one voice only."""

    def draw_frames() -> Array:
        starts = rng.integers(noises.shape[1] - CROP_FRAME_COUNT, size=(BATCH_SIZE, 1))
        return starts + np.arange(CROP_FRAME_COUNT)

    def draw_gains(low_db: float, high_db: float) -> Floats:
        return np.float32(10 ** (rng.uniform(low_db, high_db, (BATCH_SIZE, 1, 1)) / 20))

    is_reverberant = rng.integers(2, size=(BATCH_SIZE, 1))
    mixture = noises[rng.integers(len(noises), size=(BATCH_SIZE, 1)), draw_frames()] * draw_gains(-45, -8)
    is_overlapped = np.ones((BATCH_SIZE, CROP_FRAME_COUNT), bool)
    for gains in (draw_gains(0, 0), draw_gains(-8, 0) * (rng.random((BATCH_SIZE, 1, 1)) < 2 / 3)):
        indices, frames = rng.integers(len(voices), size=(BATCH_SIZE, 1)), draw_frames()
        mixture += gains * voices[indices, is_reverberant, frames]
        is_overlapped &= np.square(np.abs(gains * voices[indices, 0, frames])).mean(axis=2) > ACTIVE_POWER
    log_gains = rng.normal(0, 0.35, (BATCH_SIZE, 1, 3)) @ np.cos(
        np.outer([1, 2, 3], np.linspace(0, np.pi, 128))
    )
    inputs = overlap.compute_inputs(mixture * np.float32(np.exp(log_gains)))
    return torch.tensor(inputs), torch.tensor(
        is_overlapped[:, MARGIN_FRAME_COUNT:-MARGIN_FRAME_COUNT]
    ).float()


@click.command()
@click.argument("directory", type=click.Path(exists=True, path_type=Path))
@click.option("--steps", "step_count", default=7000, show_default=True)
def main(directory: Path, step_count: int) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    voices = np.concatenate([compute_voice_spectra(voice, rng) for voice in iterate_voices(directory, rng)])
    noises = normalise_power(overlap.compute_spectra(draw_noise(40, VOICE_LENGTH).numpy()))
    network, losses = OverlapNetwork(), []
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, step_count, pct_start=0.1)
    for step in range(1, step_count + 1):
        inputs, targets = draw_batch(voices, noises, rng)
        loss = binary_cross_entropy_with_logits(network(inputs), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.3f}", flush=True)
    save_file({name: value.half() for name, value in network.state_dict().items()}, overlap.OVERLAP_PATH)


if __name__ == "__main__":
    main()

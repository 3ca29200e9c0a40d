"""Fit assets/face/projection.npz to synthetic faces: `python -m scripts.bake_face_background`."""

from dataclasses import asdict, replace

import numpy as np
from scipy.linalg import eigh

from perception.common.arrays import Floats, Ints
from perception.face.adaptive import PROJECTION_PATH, NuisanceProjection, compute_histograms
from perception.face.mesh import FaceMesh
from scripts.synthetic_faces import SEED, FaceSample, randomise_tones, render_samples

RANK = 320
BETWEEN_WEIGHT = 0.2  # fraction of the between-person covariance to whiten, so that no single trait dominates
LANDMARK_ERROR = 0.005  # amplitude of each of 6 smooth displacement fields, in face widths


def augment_sample(sample: FaceSample, rng: np.random.Generator) -> FaceSample:
    """Resample the face to between 14 and 85 px, randomise its tones, and displace its landmarks."""
    side_px = int(rng.integers(96, 196) if rng.random() < 0.7 else rng.integers(32, 90))
    chip, points_px = sample.face.crop_chip(sample.pixels, side_px)
    scale = side_px / (2 * abs(sample.face.box.edge_px))
    waves = np.sin(sample.face.compute_frontal_shape() @ rng.normal(0, 5, (2, 6)) + rng.uniform(0, 7, 6))
    errors_px = waves @ rng.normal(0, LANDMARK_ERROR * sample.face.width_px * scale, (6, 2))
    planar_px = np.column_stack([points_px.real, points_px.imag]) + errors_px
    face = FaceMesh(np.column_stack([planar_px, sample.face.mesh_px[:, 2] * scale]))
    return FaceSample(sample.person_index, randomise_tones(chip, rng).astype(np.uint8), face)


def compute_nuisance_basis(histograms: Floats, labels: Ints) -> Floats:
    """Return scaled eigenvectors that reduce the `RANK` largest variances to the next largest."""
    means = np.array([histograms[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    covariance = np.cov((histograms - means[labels]).T, dtype=np.float32)
    covariance += BETWEEN_WEIGHT * np.cov(means.T, dtype=np.float32)
    eigenvalues, eigenvectors = eigh(
        covariance, subset_by_index=(len(covariance) - RANK - 1, len(covariance) - 1)
    )
    gains = np.sqrt(eigenvalues[0] / eigenvalues[1:])
    return np.asarray((eigenvectors[:, 1:] * np.sqrt(1 - gains)).T)


def fit_projection(samples: list[FaceSample]) -> NuisanceProjection:
    rng = np.random.default_rng(SEED + 1)
    samples = samples + [augment_sample(sample, rng) for sample in samples]
    histograms = np.array([compute_histograms(sample.pixels, sample.face)[0].ravel() for sample in samples])
    labels = np.unique([sample.person_index for sample in samples], return_inverse=True)[1]
    unscaled = NuisanceProjection(
        histograms.mean(axis=0), compute_nuisance_basis(histograms, labels), np.ones(())
    )
    norms = [np.linalg.norm(unscaled.whiten(row, np.ones(()))) for row in histograms[::10]]
    return replace(unscaled, scale=np.array(1 / np.mean(norms)))


def save_projection(projection: NuisanceProjection) -> None:
    arrays = {name: array.astype(np.float16) for name, array in asdict(projection).items()}
    np.savez(PROJECTION_PATH, allow_pickle=False, **arrays)


if __name__ == "__main__":
    save_projection(fit_projection(list(render_samples())))

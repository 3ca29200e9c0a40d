"""Distributions, spectra and correlations of the per-frame features of a touch."""

import numpy as np

from perception.common.arrays import Floats
from perception.touch.frame_features import FrameFeatures, compute_frame_features
from perception.touch.resampling import RATE_HZ

_QUANTILES = np.array([0.03, 0.25, 0.5, 0.75, 0.97])
_CELL_RANKS = [4, 16, 32, 48, 58, 63]
_EIGENVALUE_RANKS = [0, 1, 2, 4, 8, 16, 32]
_MAX_LAG_FRAMES = 130
_FFT_SIZE = 576  # At least the 432-frame window plus the maximum lag, so autocorrelation does not wrap.
_FREQUENCIES_HZ = np.fft.rfftfreq(_FFT_SIZE, 1 / RATE_HZ)
_BAND_START_BINS = np.searchsorted(_FREQUENCIES_HZ, [0, 0.4, 0.8, 1.3, 2, 3, 4.5, 7, 12])
_MOTION_SERIES = ("log_mean_change", "flow_major", "centroid_major")
_SPECTRAL_SERIES = ("log_load", "log_peak", "standardised_mean", *_MOTION_SERIES)
_CORRELATED_SERIES = ("log_total", "log_peak", "log_peak_ratio", "log_area", *_MOTION_SERIES)
_CORRELATION_PAIRS = np.triu_indices(len(_CORRELATED_SERIES), 1)


def compute_temporal_features(counts: Floats) -> Floats:
    """Return a feature vector from `counts` (frames, 64): at most 8 s at 54 Hz."""
    frame_count = len(counts)
    sqrt_counts = np.sqrt(counts + 1)
    deviations = sqrt_counts - sqrt_counts.mean(axis=0)
    baseline, median, maximum = np.sort(counts.T, axis=1).T[[frame_count // 10, frame_count // 2, -1]]
    series = np.array(compute_frame_features(counts, deviations, baseline))
    distribution_features, z_scores = compute_distribution_features(series)

    spectral_series = _select_series(z_scores, _SPECTRAL_SERIES)
    spectra = np.fft.rfft(np.vstack([spectral_series, deviations.T]), _FFT_SIZE)
    series_power, cell_power = np.split(spectra.real**2 + spectra.imag**2, [len(spectral_series)])
    spectral_features = _compute_spectral_features(np.vstack([series_power, cell_power.sum(axis=0)]))

    covariance = deviations.T @ deviations / frame_count
    eigenvalue_features = _compute_eigenvalue_features(covariance)
    cell_statistics = np.sort([np.sqrt(covariance.diagonal()), baseline, median, maximum])
    cell_features = np.log(cell_statistics[:, _CELL_RANKS] + 0.3).ravel()

    correlated_series = _select_series(z_scores, _CORRELATED_SERIES)
    correlations = (correlated_series @ correlated_series.T)[_CORRELATION_PAIRS] / frame_count
    return np.concatenate(
        [distribution_features, spectral_features, eigenvalue_features, cell_features, correlations]
    )


def compute_distribution_features(series: Floats) -> tuple[Floats, Floats]:
    """Return the quantiles and moments of `series` (series, frames) and its differences, and its z-scores."""
    quantiles = np.sort(series)[:, (_QUANTILES * (series.shape[1] - 1)).astype(int)]
    mean, std = series.mean(axis=1), series.std(axis=1) + 1e-3
    z_scores = (series - mean[:, None]) / std[:, None]
    differences = np.diff(z_scores)
    difference_std = differences.std(axis=1) + 1e-3
    skewness = (z_scores * z_scores * z_scores).mean(axis=1)
    difference_skewness = (differences * differences * differences).mean(axis=1) / difference_std**3
    moments = [mean, np.log(std), skewness, np.log(difference_std), difference_skewness]
    return np.concatenate([quantiles.ravel(), *moments]), z_scores


def _select_series(series: Floats, names: tuple[str, ...]) -> Floats:
    return series[[FrameFeatures._fields.index(name) for name in names]]


def _compute_spectral_features(power: Floats) -> Floats:
    """Return band powers, entropy, centroid, and the autocorrelation's minimum and largest rise, per row."""
    density = (power + 1e-6) / (power + 1e-6).sum(axis=1, keepdims=True)
    autocorrelation = np.fft.irfft(density)[:, :_MAX_LAG_FRAMES]
    autocorrelation = autocorrelation / autocorrelation[:, :1]
    band_powers = np.log(np.add.reduceat(density, _BAND_START_BINS, axis=1) + 0.003)
    max_rise = (autocorrelation - np.minimum.accumulate(autocorrelation, axis=1)).max(axis=1)
    entropy = -(density * np.log(density)).sum(axis=1)
    log_centroid = density @ np.log(_FREQUENCIES_HZ + 0.2)
    return np.concatenate([band_powers.ravel(), entropy, log_centroid, autocorrelation.min(axis=1), max_rise])


def _compute_eigenvalue_features(covariance: Floats) -> Floats:
    """Return absolute and relative log eigenvalues. A pat has rank near 1; finger movements have more."""
    eigenvalues = np.abs(np.linalg.eigvalsh(covariance)[::-1]) + 1e-3
    selected = eigenvalues[_EIGENVALUE_RANKS]
    return np.asarray(np.log([*selected, *selected / eigenvalues.sum()]))

import numpy as np
from scipy import fft
from scipy.special import logsumexp
from scipy.stats import norm

from perception.voice.frames import build_mel_filterbank
from perception.voice.mixture import DiagonalGmm
from perception.voice.paper import compute_mean_llrs, compute_mfccs


def compute_log_joint(gmm, frames, shift=0):
    log_densities = norm.logpdf(frames[:, None], gmm.means + shift, np.sqrt(gmm.variances))
    return log_densities.sum(axis=2) + np.log(gmm.weights)


def create_random_gmm(rng):
    return DiagonalGmm(np.array([0.5, 0.3, 0.2]), rng.normal(size=(3, 4)), rng.uniform(0.5, 2, (3, 4)))


def test_gmm_posteriors_follow_bayes_rule():
    rng = np.random.default_rng(0)
    gmm, frames = create_random_gmm(rng), rng.normal(size=(9, 4))
    joint = np.exp(compute_log_joint(gmm, frames))
    np.testing.assert_allclose(gmm.compute_posteriors(frames), joint / joint.sum(axis=1, keepdims=True))


def test_raw_score_is_mean_log_likelihood_ratio():
    rng = np.random.default_rng(1)
    ubm, frames, shifts = create_random_gmm(rng), rng.normal(size=(20, 4)), rng.normal(0, 0.5, (2, 3, 4))
    ubm_log_likelihoods = logsumexp(compute_log_joint(ubm, frames), axis=1)
    expected = [
        np.mean(logsumexp(compute_log_joint(ubm, frames, shift), axis=1) - ubm_log_likelihoods)
        for shift in shifts
    ]
    np.testing.assert_allclose(compute_mean_llrs(ubm, shifts, frames), expected)


def test_mfccs_match_reference_computation():
    frame = np.random.default_rng(2).normal(size=512).astype(np.float32)
    windowed = (frame[1:401] - 0.97 * frame[:400]) * np.hamming(400)
    energies = np.abs(fft.rfft(windowed, 512)) ** 2 @ build_mel_filterbank(0, 7600, 26)
    expected = fft.dct(np.log(energies), norm="ortho")[1:13]
    np.testing.assert_allclose(compute_mfccs(frame[None])[2][0, 12:], expected, atol=1e-3)


def test_spectral_centroid_marks_harmonics_voiced_and_white_noise_unvoiced():
    vowel = np.sin(2 * np.pi * np.outer(np.arange(512) / 16_000, [250, 500, 750])).sum(axis=1)
    white_noise = np.random.default_rng(3).normal(size=512)
    assert compute_mfccs(np.array([vowel, white_noise], np.float32))[1].tolist() == [True, False]

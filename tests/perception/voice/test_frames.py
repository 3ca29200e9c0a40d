import numpy as np
from scipy import fft

from perception.voice.frames import FREQUENCIES_HZ, build_dct_matrix, build_mel_filterbank


def test_filterbank_centres_are_evenly_spaced_in_mels():
    mels = 2595 * np.log10(1 + FREQUENCIES_HZ @ build_mel_filterbank(0, 7600, 26) / 700)
    np.testing.assert_allclose(np.diff(mels), 2595 * np.log10(1 + 7600 / 700) / 27, rtol=0.06)


def test_dct_matrix_matches_scipy():
    np.testing.assert_allclose(build_dct_matrix(7), fft.dct(np.eye(7), norm="ortho"), atol=1e-6)

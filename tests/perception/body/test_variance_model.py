import numpy as np
import pytest

from perception.body.variance_model import fit_variance_model


def test_recovers_slopes_and_means_despite_missing_values_and_outliers():
    true_means = np.random.default_rng(0).normal(0.4, 0.03, (12, 20))
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(12), 30)
    covariates = rng.uniform(size=(360, 1))
    measurements = rng.normal(true_means[labels], 0.01) - 0.1 * covariates
    measurements[::7, :3], measurements[::53, 5] = np.nan, 2.0
    model = fit_variance_model(covariates, measurements, labels, np.arange(360))
    assert model.slopes == pytest.approx(-0.1, abs=0.015)
    assert np.median(abs(model.means - true_means), axis=0).max() < 0.01

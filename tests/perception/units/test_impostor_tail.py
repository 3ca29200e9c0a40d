import numpy as np
import pytest
from scipy import stats

from perception.units.impostor_tail import Trials, build_tail_prior, fit_llr_table

LEVELS = np.linspace(0, 1, 100_001)[1:-1]


def fit_table(genuine, impostor, person_count=300):
    trials = Trials(genuine, impostor, person_count)
    return fit_llr_table(trials, build_tail_prior(trials, np.median(impostor), 0))


def test_exponential_impostors_and_gamma_genuine_scores_give_analytic_ratio():
    genuine = stats.gamma(6, scale=1.5)
    scores = np.array([5.0, 7, 9, 11])
    llr = np.interp(scores, *fit_table(genuine.ppf(LEVELS), stats.expon.ppf(LEVELS)))
    assert llr == pytest.approx(genuine.logpdf(scores) - stats.expon.logpdf(scores), abs=0.3)


@pytest.mark.parametrize("impostor", [stats.norm(), stats.laplace(), stats.gumbel_r(), stats.uniform()])
@pytest.mark.parametrize("separation", [0, 2, 50])
def test_false_match_rate_is_below_inverse_ratio_whatever_the_genuine_scores(impostor, separation):
    scores, llr = fit_table(impostor.ppf(LEVELS) + separation, impostor.ppf(LEVELS))
    assert (np.diff(llr) > 0).all()
    assert (impostor.sf(scores) <= np.exp(-llr)).all()


def test_indistinguishable_scores_give_ratios_near_zero():
    scores = stats.norm.ppf(LEVELS)
    assert np.interp(scores, *fit_table(scores, scores)) == pytest.approx(0, abs=0.01)


def test_scores_between_the_bounds_give_no_evidence():
    impostor = stats.norm.ppf(LEVELS)
    prior = build_tail_prior(Trials(impostor + 4, impostor, 64), lowest_median=-6, min_slope=0)
    against, between, match = np.interp(
        [-7, -1, 4], *fit_llr_table(Trials(np.empty(0), np.empty(0), 1), prior)
    )
    assert against < -1
    assert between == pytest.approx(0, abs=0.01)
    assert match > 3

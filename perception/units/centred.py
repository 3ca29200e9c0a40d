"""Cosine scoring after centring and whitening by the gallery, for features with a synthetic background."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from perception.common.arrays import Floats, Ints, subsample_evenly
from perception.contracts import Enrolment, Features, Model, Unit
from perception.units.calibration import FOLD_COUNT, ScorePrior, compress_llr, select_samples
from perception.units.embeddings import l2_normalise
from perception.units.impostor_tail import Trials, build_tail_prior, fit_llr_table
from perception.units.label_errors import drop_label_errors
from perception.units.regions import RegionVectors, compute_impostor_spreads
from perception.units.whitening import Whitening

_PRIOR_CANDIDATE_COUNT = 3
"""Weight of the prior on the shared energy, in candidates."""
_MIN_RMS_NORM = 1.25
"""Lower bound on the score divisor: impostor cosines are heavy-tailed even where the background fits."""
_MAX_TRAINING_COUNT = 768
"""Number of samples that fit the whitening and the calibration, which bounds the cost of a fit."""
_MAX_SAMPLES_PER_CANDIDATE = 4
_REFIT_GROWTH = 1.1
"""`update` fits again once the number of training samples can grow by this factor."""

_FULL_QUALITY = 0.8
_FULL_MATCH_QUALITY = 0.6
"""A degraded probe rarely matches by chance but often fails to, so matches tolerate a lower quality."""
_FULL_VISIBLE_ENERGY = 0.8
_MISMATCH_EXPONENT = 3
_SHARED_DEGRADATION_GAIN = 0.6
"""Growth of impostor scores with the lack of quality that probe and template have in common."""

# Bounds on the prior's impostor median, in SDs from `typical.impostor`. The centre of one candidate is
# a guess, which widens them, but its error falls quickly with the gallery size.
_MEDIAN_BOUNDS_SDS = np.array([-0.2, 0.15])
_CENTRE_ERROR_SDS = np.array([-0.25, 1.25])
_IMPOSTOR_TAIL_SDS = 0.45
_GENUINE_RELATIVE_SD = 0.35
_UNCONSTRAINED_GENUINE_FRACTION = 0.3
"""Genuine scores of photos from different occasions, as a fraction of `typical.genuine`."""
_GENUINE_PRIOR_COUNT = 4
_GENUINE_DISCOUNT = 0.9
_DEVIATES = ndtri((np.arange(200) + 0.5) / 200)


class CentredCosine(Unit):
    """Score by cosine similarity, in a space that is centred and whitened by the enrolled samples.

    Features are centred on a background mean, and scaled so that background samples have unit norm. They
    have shape (size,), or (region_count, size), where that norm applies to each visible row, and a partly
    hidden region is scaled towards 0. Only regions that both the probe and the template show are compared.

    Faces from one camera share a channel offset that the background lacks, and real faces vary in ways that
    synthetic ones do not. The unit subtracts the offset and whitens that variation. Large norms indicate
    background mismatch, so the raw score is the cosine divided by the RMS norm of the enrolled vectors.

    Parameters
    ----------
    typical : mapping
        Prior of the raw scores, with the keys `genuine`, `impostor` and `sd`.
    least_shared : float, default=0.08
        Prior fraction of the energy that is shared, when the RMS norm is 1.
    shared_per_excess : float, default=0.22
        Increase in that prior per unit of ``1 - 1 / rms_norm**2``.
    correlation : float, default=0.9
        Correlation of score errors between the frames of one encounter.
    """

    def __init__(
        self,
        *,
        typical: Mapping[str, float],
        least_shared: float = 0.08,
        shared_per_excess: float = 0.22,
        correlation: float = 0.9,
    ) -> None:
        self.typical = ScorePrior(**typical)
        self._min_shared_energy, self._shared_energy_slope = least_shared, shared_per_excess
        self.correlation = correlation

    def fit(self, enrolment: Enrolment) -> Model:
        training = _select_training_samples(enrolment)
        space = self._fit_space(training)
        return {
            **space,
            **_build_templates(space, enrolment.samples, _compute_sample_weights(enrolment)),
            "llr_table": self._fit_llr_table(self._collect_trials(training, space)),
            "training_count": np.array(len(training.samples)),
        }

    def update(self, model: Model, enrolment: Enrolment, fitted_count: int) -> Model:
        available_count = np.minimum(np.bincount(enrolment.labels), _MAX_SAMPLES_PER_CANDIDATE).sum()
        if min(available_count, _MAX_TRAINING_COUNT) >= _REFIT_GROWTH * model["training_count"]:
            return self.fit(enrolment)
        labels = np.unique(enrolment.labels[fitted_count:])
        changed, updated = select_samples(enrolment, np.isin(enrolment.labels, labels)), dict(model)
        for key, rows in _build_templates(model, changed.samples, _compute_sample_weights(changed)).items():
            updated[key] = np.concatenate([model[key], rows[: enrolment.candidates - len(model[key])]])
            updated[key][labels] = rows
        return updated

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        llr = np.interp(_compare_samples(model, [features])[0, candidates], *model["llr_table"])
        match_weight = min(features.quality / _FULL_MATCH_QUALITY, 1) ** 0.5
        mismatch_weights = _compute_mismatch_weights(
            np.array(features.quality), RegionVectors.from_samples([features]).visibility
        ) * _compute_mismatch_weights(model["qualities"][candidates], model["visibility"][candidates])
        return np.asarray(llr * np.where(llr > 0, match_weight, mismatch_weights), dtype=float)

    def _fit_space(self, enrolment: Enrolment) -> dict[str, Floats]:
        """Fit the centre, the whitening and the score divisor."""
        vectors = RegionVectors.from_samples(enrolment.samples)
        means = vectors.compute_means(_compute_sample_weights(enrolment)).values
        candidate_count, centre = len(means), means.mean(axis=0)
        total_energy = float((means**2).sum(axis=1).mean())
        energies = [np.square(sample.values).sum(axis=-1).max() for sample in enrolment.samples]
        rms_norm = max(float(np.mean(energies)) ** 0.5, 1)
        prior_energy = self._min_shared_energy + self._shared_energy_slope * (1 - 1 / rms_norm**2)
        # The mean inner product of two different candidates, times (candidate_count - 1).
        cross_energy = candidate_count * float(centre @ centre) - total_energy
        total_weight = candidate_count - 1 + _PRIOR_CANDIDATE_COUNT
        shared_energy = max((cross_energy + _PRIOR_CANDIDATE_COUNT * prior_energy) / total_weight, 0)
        # Posterior mean of the shared component, given Gaussian shared and individual components.
        individual_energy = max(total_energy - shared_energy, 0.1)
        centre *= candidate_count * shared_energy / (candidate_count * shared_energy + individual_energy)
        whitening = Whitening.from_samples(vectors.subtract_centre(centre).values, enrolment.labels)
        divisor = np.array(max(rms_norm, _MIN_RMS_NORM))
        return {"centre": centre, "directions": whitening.directions, "divisor": divisor}

    def _collect_trials(self, enrolment: Enrolment, space: Model) -> Trials:
        """Score held-out people, since the whitening lowers the scores of the samples that fitted it."""
        if enrolment.candidates == 1:
            return Trials(_score_genuine_trials(space, enrolment), np.empty(0), 1)
        genuine, impostor, pairs, folds = [], [], [], enrolment.labels % FOLD_COUNT
        for fold in np.unique(folds):
            training, held_out = (select_samples(enrolment, mask) for mask in (folds != fold, folds == fold))
            model = self._fit_space(training)
            model |= _build_templates(model, training.samples, _compute_sample_weights(training))
            impostor.append(_compare_samples(model, held_out.samples).ravel())
            labels = enrolment.labels[folds == fold, None], np.unique(enrolment.labels[folds != fold])
            pairs.append((np.minimum(*labels) * enrolment.candidates + np.maximum(*labels)).ravel())
            genuine.append(_score_genuine_trials(model, held_out))
        scores = drop_label_errors(
            np.concatenate(genuine), np.concatenate(impostor), np.concatenate(pairs), enrolment.candidates
        )
        return Trials(*scores, enrolment.candidates)

    def _fit_llr_table(self, trials: Trials) -> Floats:
        """Fit matches to typical genuine scores, and mismatches to low ones unless the trials are higher."""
        typical = self.typical
        low_genuine = typical.impostor + _UNCONSTRAINED_GENUINE_FRACTION * (
            typical.genuine - typical.impostor
        )
        # The first two trials are one pair of photos, which says little about later ones.
        if (trial_count := len(trials.genuine) - 2) > 0:
            difference = _GENUINE_DISCOUNT * float(np.median(trials.genuine)) - low_genuine
            low_genuine += difference * trial_count / (trial_count + _GENUINE_PRIOR_COUNT)
        bounds_sds = _MEDIAN_BOUNDS_SDS + _CENTRE_ERROR_SDS / trials.person_count**1.2
        lowest_median, highest_median = typical.impostor + typical.sd * bounds_sds
        tables = []
        for genuine, median in (
            (typical.genuine, highest_median),
            (min(low_genuine, typical.genuine), typical.impostor + typical.sd * _MEDIAN_BOUNDS_SDS[1]),
        ):
            genuine_scores = genuine + (genuine - typical.impostor) * _GENUINE_RELATIVE_SD * _DEVIATES
            prior_trials = Trials(genuine_scores, median + typical.sd * _DEVIATES, len(_DEVIATES) // 4)
            prior = build_tail_prior(prior_trials, lowest_median, _IMPOSTOR_TAIL_SDS * typical.sd)
            tables.append(fit_llr_table(trials, prior))
        scores = np.union1d(tables[0][0], tables[1][0])
        match, mismatch = (np.interp(scores, *table) for table in tables)
        # Compression starts late, because a gallery of 1,000 needs 10 nats for a name.
        llr = 2 * compress_llr(np.maximum(match, 0) / 2) + np.minimum(mismatch, 0)
        # The last term keeps the ranking where the ratio would be constant.
        return np.array([scores, llr + 0.01 * np.tanh(scores - highest_median)])


def _select_training_samples(enrolment: Enrolment) -> Enrolment:
    order = np.argsort(enrolment.labels, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(enrolment.labels))[:-1])
    indices = np.concatenate([subsample_evenly(group, _MAX_SAMPLES_PER_CANDIDATE) for group in groups])
    return select_samples(enrolment, np.isin(np.arange(len(order)), indices[:_MAX_TRAINING_COUNT]))


def _compute_sample_weights(enrolment: Enrolment) -> Floats:
    """Return a (candidates, samples) matrix that holds the quality of each candidate's samples."""
    qualities = np.array([sample.quality for sample in enrolment.samples], np.float32)
    return np.asarray((enrolment.labels == np.arange(enrolment.candidates)[:, None]) * qualities)


def _build_templates(space: Model, samples: Sequence[Features], weights: Floats) -> dict[str, Floats]:
    """Build one template for each row of `weights`. Unit norm gives all the same spread of impostors."""
    means = RegionVectors.from_samples(samples).subtract_centre(space["centre"]).compute_means(weights)
    return {
        "templates": l2_normalise(Whitening(space["directions"]).apply_precision(means.values)),
        "visibility": means.visibility,
        "qualities": weights.max(axis=1),
    }


def _compare_samples(model: Model, samples: Sequence[Features]) -> Floats:
    """Return the raw scores, of shape (samples, templates)."""
    probes = RegionVectors.from_samples(samples).subtract_centre(model["centre"])
    norms = Whitening(model["directions"]).compute_norms(probes.values)[:, None]
    spreads = compute_impostor_spreads(probes.visibility, model["visibility"])
    # Two images that are both small, blurred or turned resemble each other, whoever they show.
    best_qualities = np.maximum.outer([sample.quality for sample in samples], model["qualities"])
    spreads = spreads * (1 + _SHARED_DEGRADATION_GAIN * np.maximum(1 - best_qualities / _FULL_QUALITY, 0))
    return np.asarray(probes.values @ model["templates"].T / (norms * spreads * model["divisor"]))


def _compute_mismatch_weights(qualities: Floats, visibility: Floats) -> Floats:
    """Weight the evidence against a candidate, which needs good images of the whole face on both sides."""
    completeness = np.minimum(np.mean(visibility**2, axis=1) / _FULL_VISIBLE_ENERGY, 1)
    return np.asarray((np.minimum(qualities / _FULL_QUALITY, 1) * completeness) ** _MISMATCH_EXPONENT)


def _score_genuine_trials(space: Model, enrolment: Enrolment) -> Floats:
    """Score every sample against its candidate's other sessions, if there are any."""
    is_other_session = enrolment.sessions[:, None] != enrolment.sessions
    weights = _compute_sample_weights(enrolment)[enrolment.labels] * is_other_session
    (indices,) = np.nonzero(weights.any(axis=1))
    if not len(indices):
        return np.empty(0)
    model = {**space, **_build_templates(space, enrolment.samples, weights[indices])}
    return _compare_samples(model, [enrolment.samples[index] for index in indices]).diagonal()

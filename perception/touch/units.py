"""Gesture classifiers. Fitting uses SciPy or scikit-learn; scoring needs only NumPy."""

import warnings
from itertools import combinations

import numpy as np
from scipy.special import softmax

from perception.common.arrays import Floats, Ints
from perception.common.threads import limit_blas_threads
from perception.contracts import Model
from perception.touch.duration_unit import DurationCalibratedUnit

_SHRINKAGE = 3.0  # Strong, because there are hundreds of features and few independent subjects.
_VARIANCE_FLOOR = 0.05
_MARGIN_NATS = 4.0
_L2_PENALTY = 25.0
_TREE_COUNT = 120
_MIN_LEAF_SAMPLES = 2


class DiscriminantUnit(DurationCalibratedUnit):
    """One-versus-one Fisher discriminants, with covariances shrunk toward their diagonal."""

    def fit_classifier(self, values: Floats, labels: Ints) -> Model:
        from scipy.linalg import cho_factor, cho_solve

        class_count = labels.max() + 1
        means, covariances = [], []
        for label in range(class_count):
            class_values = values[labels == label]
            means.append(class_values.mean(axis=0))
            deviations = (class_values - means[-1]) / len(class_values) ** 0.5
            covariances.append(deviations.T @ deviations)
        weights = np.zeros((class_count, class_count, values.shape[1]), np.float32)
        offsets = np.zeros((class_count, class_count), np.float32)
        for i, j in combinations(range(class_count), 2):
            pooled, mean_difference = (covariances[i] + covariances[j]) / 2, means[i] - means[j]
            pooled[np.diag_indices_from(pooled)] += _SHRINKAGE * (pooled.diagonal() + _VARIANCE_FLOOR)
            with limit_blas_threads():
                cholesky = cho_factor(pooled.T, overwrite_a=True, check_finite=False)
                direction = cho_solve(cholesky, mean_difference)
            weights[i, j] = 2 * _MARGIN_NATS * direction / max(mean_difference @ direction, 1e-9)
            offsets[i, j] = -weights[i, j] @ (means[i] + means[j]) / 2
        return {"weights": weights - weights.transpose(1, 0, 2), "offsets": offsets - offsets.T}

    def predict_probabilities(self, model: Model, values: Floats) -> Floats:
        """Return the normalised product of each class's pairwise probabilities."""
        margins = (model["weights"] @ values.T).transpose(2, 0, 1) + model["offsets"]
        return softmax(-np.logaddexp(0, -margins).sum(axis=2), axis=1)


class LogisticUnit(DurationCalibratedUnit):
    """Multinomial logistic regression with an L2 penalty and balanced class weights."""

    def fit_classifier(self, values: Floats, labels: Ints) -> Model:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        estimator = LogisticRegression(alpha=_L2_PENALTY, class_weight="balanced", tol=1e-3)
        with limit_blas_threads(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator.fit(values, labels)
        coefficients = np.column_stack([estimator.coef_, estimator.intercept_])
        if len(coefficients) == 1:  # A binary problem has a row for class 1 only.
            coefficients = np.vstack([0 * coefficients, coefficients])
        return {"weights": coefficients[:, :-1], "offsets": coefficients[:, -1]}

    def predict_probabilities(self, model: Model, values: Floats) -> Floats:
        return softmax(values @ model["weights"].T + model["offsets"], axis=1)


class ForestUnit(DurationCalibratedUnit):
    """Extremely randomised trees with hard voting. All trees are stored in one array of nodes."""

    def fit_classifier(self, values: Floats, labels: Ints) -> Model:
        from sklearn.ensemble import ExtraTreesClassifier

        leaf_size = _MIN_LEAF_SAMPLES if np.bincount(labels).min() > 4 * _MIN_LEAF_SAMPLES else 1
        forest = ExtraTreesClassifier(
            _TREE_COUNT, min_samples_leaf=leaf_size, class_weight="balanced", random_state=0
        )
        trees = [estimator.tree_ for estimator in forest.fit(values, labels).estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = np.concatenate(
            [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        )
        node_offsets = np.repeat(roots, [tree.node_count for tree in trees])[:, None]
        # A leaf is its own child, so that all traversals can run for the same number of steps.
        children = np.where(children < 0, np.arange(len(children))[:, None], children + node_offsets)
        return {
            "roots": roots,
            "children": children.astype(np.int32),
            "features": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int16),
            "thresholds": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            "votes": np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in trees]).astype(np.int16),
            "size": np.array([max(tree.max_depth for tree in trees), labels.max() + 1]),
        }

    def predict_probabilities(self, model: Model, values: Floats) -> Floats:
        max_depth, class_count = model["size"]
        row_offsets = np.arange(0, values.size, values.shape[1])[:, None]
        nodes = np.tile(model["roots"], (len(values), 1))
        for _ in range(max_depth):
            split_values = values.take(row_offsets + model["features"].take(nodes))
            nodes = model["children"].take(2 * nodes + (split_values > model["thresholds"].take(nodes)))
        return np.asarray((model["votes"][nodes][..., None] == np.arange(class_count)).mean(axis=1))

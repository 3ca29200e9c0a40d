"""Enrolment of a cohort: reference people who are in no gallery."""

from collections.abc import Iterable

import numpy as np

from perception.contracts import Enrolment, Pathway
from perception.observations import Observation


def enrol_cohort(pathway: Pathway, observations_by_person: Iterable[Iterable[Observation]]) -> Enrolment:
    """Enrol every observation as a session of its own, with a `pathway` that produces one feature."""
    rows = [
        (person_index, features)
        for person_index, observations in enumerate(observations_by_person)
        for observation in observations
        for features in pathway.enrol([observation])
    ]
    labels = np.unique([person_index for person_index, _ in rows], return_inverse=True)[1]
    return Enrolment([features for _, features in rows], labels, np.arange(len(rows)))

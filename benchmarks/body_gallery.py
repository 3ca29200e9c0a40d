"""Measure the body units on synthetic people: `python -m benchmarks.body_gallery`."""

import time
from dataclasses import replace

import click
import numpy as np

from benchmarks.fidelity.body import Action, record_action
from benchmarks.protocol import Experiment, extract_enrolment_features, extract_probe_features
from perception.body.covariates import COVARIATE_COUNT
from perception.contracts import Enrolment, Features
from perception.identification import identify_features
from perception.settings import Settings
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.randomness import create_rng
from sim.scenario.kinect import KinectSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.kinect import record_enrolment

_APPROACH = Action(11, distance_m=1.2)


def generate_experiment(enrolled_count: int, stranger_count: int, seed: int = 0) -> Experiment:
    """Enrol the twin's four walks, and probe with one approach of every person, in other clothes."""
    settings, rng = Settings.model_validate({"modalities": ["body"]}), create_rng(seed, "body gallery")
    people = [
        draw_person(seed, index, PopulationSettings()) for index in range(enrolled_count + stranger_count)
    ]
    enrolment = {
        str(index): record_enrolment(person, KinectSettings(), rng)
        for index, person in enumerate(people[:enrolled_count])
    }
    probes = {
        str(index): [record_action(HumanModel(person, rng), _APPROACH, True, rng)]
        for index, person in enumerate(people)
    }
    return Experiment(
        settings, extract_enrolment_features(settings, enrolment), extract_probe_features(settings, probes)
    )


def compute_stranger_ratios(experiment: Experiment, gallery_size: int) -> list[float]:
    """Return each stranger's likelihood ratio of a whole encounter, averaged over the candidates."""
    gallery = experiment.build_gallery(list(experiment.enrolment_features)[:gallery_size])
    return [
        float(np.exp(identify_features(gallery, features).evidence).mean())
        for name, features in experiment.probe_features
        if name not in gallery.names
    ]


def replicate_people(enrolment: Enrolment, person_count: int) -> Enrolment:
    """Make `person_count` people from the enrolled ones, by scaling each measurement with an SD of 2 %."""
    rng, samples, labels, sessions = np.random.default_rng(0), list[Features](), [], []
    for label in range(person_count):
        rows = np.flatnonzero(enrolment.labels == label % enrolment.candidates).tolist()
        scales = rng.normal(1, 0.02, enrolment.samples[0].values.shape)
        scales[:COVARIATE_COUNT] = 1
        samples += [
            replace(enrolment.samples[row], values=enrolment.samples[row].values * scales) for row in rows
        ]
        labels += [label] * len(rows)
        sessions += list(enrolment.sessions[rows] + label * len(enrolment.sessions))
    return Enrolment(samples, np.array(labels), np.array(sessions))


def print_update_times(experiment: Experiment, gallery_size: int) -> None:
    gallery = experiment.build_gallery(experiment.enrolment_features)
    for name, unit in gallery.pipeline.units.items():
        enrolment = replicate_people(gallery.get_enrolment(name)[0], gallery_size + 1)
        count = int((enrolment.labels < gallery_size).sum())
        model = unit.fit(
            Enrolment(enrolment.samples[:count], enrolment.labels[:count], enrolment.sessions[:count])
        )
        start_s = time.process_time()
        updated = unit.update(model, enrolment, count)
        update_end_s = time.process_time()
        refitted = unit.fit(enrolment)
        update_s, fit_s = update_end_s - start_s, time.process_time() - update_end_s
        candidates = np.arange(gallery_size + 1)
        differences = np.array([
            unit.score(updated, probe, candidates) - unit.score(refitted, probe, candidates)
            for probe in enrolment.samples[count:]
        ])  # fmt: skip
        print(
            f"{name}, {gallery_size:,} people: update {1000 * update_s:.1f} ms, {fit_s / update_s:.0f} times "
            f"as fast as fit; the newcomer's scores differ by up to {abs(differences[:, -1]).max():.2f} nats"
        )


@click.command(help=__doc__)
@click.option("--strangers", default=200, help="Number of synthetic strangers.")
@click.option("--seed", default=0, help="Seed of the synthetic population.")
def main(strangers: int, seed: int) -> None:
    experiment = generate_experiment(40, strangers, seed)
    for gallery_size in (1, 3, 20, 40):
        ratios = np.array(compute_stranger_ratios(experiment, gallery_size))
        print(
            f"{gallery_size:2} enrolled: mean impostor likelihood ratio {ratios.mean():.2f}, "
            f"{(ratios > 19).sum()} of {len(ratios)} strangers named"
        )
    print_update_times(experiment, 1000)


if __name__ == "__main__":
    main()

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from perception.clock import to_seconds, to_ticks
from perception.gallery import Gallery
from perception.recogniser import Recogniser
from perception.report.tables import format_trials_csv, iterate_scores_csv
from sim.episode.spec import get_person
from sim.study.study import Study
from sim.study.trial_design import list_episodes
from sim.world.encounter import play
from tests.sim.study.factories import create_scenario


def compute_tables(study):
    results = study.compute_results(create_scenario())
    return format_trials_csv(results), list(iterate_scores_csv(results))


@pytest.fixture(scope="module")
def expected_tables():
    """The tables from a process with multi-threaded BLAS, as in a user's program. It also fills the cache."""
    with threadpool_limits(3), Study(jobs=1) as study:
        return compute_tables(study)


def test_results_do_not_depend_on_job_count(expected_tables, tmp_path, monkeypatch):
    monkeypatch.setenv("PERCEPT_TWIN_CACHE", str(tmp_path))
    with Study(jobs=2) as study:
        assert compute_tables(study) == expected_tables


@pytest.mark.usefixtures("expected_tables")
def test_replay_equals_uncached_run():
    scenarios = [
        create_scenario("perception.binder.threshold=0.3"),
        create_scenario("perception.binder.threshold=0.9"),
        create_scenario(
            "deadline=1", "perception.topdown.shortlist=2", "perception.costs.pathways.face_paper=300 ms"
        ),
    ]
    stages = []

    def record_stage(items, stage, total):
        stages.append(stage)
        return items

    with Study(jobs=1, progress=record_stage) as study:
        replayed = study.compute_outcomes(scenarios)
    assert stages == ["Binding"]
    for scenario, outcomes in zip(scenarios, replayed, strict=True):
        with Study(jobs=1, use_cache=False) as study:
            expected = study.compute_results(scenario).outcomes
        for column in ("decision", "rank", "latency_s"):
            np.testing.assert_array_equal(getattr(outcomes, column), getattr(expected, column))
    assert replayed[0].censored_latency_s.mean() < replayed[1].censored_latency_s.mean()


def test_live_recogniser_matches_replay():
    scenario = create_scenario("perception.binder.noise=0", "perception.topdown.shortlist=3")
    with Study(jobs=1) as study:
        results = study.compute_results(scenario)
        gallery = Gallery(scenario.perception)
        for content in study.load_galleries(scenario).values():
            modality_gallery = Gallery.from_bytes(content)
            names = {modality_gallery.get_id(name): name for name in modality_gallery.names}
            for sample in modality_gallery.samples:
                gallery.add_features(names[sample.candidate], [sample.features], sample.session)
    for trial_index, episode in enumerate(list_episodes(scenario)[:3]):
        readings = []
        play(scenario, episode.key, [get_person(scenario, episode.person_indices[0])], readings.append)
        recogniser = Recogniser(gallery, deadline_s=scenario.deadline, delays=True)
        decisions = [recogniser.observe(reading.observation) for reading in readings if reading.observation]
        decision = next(filter(None, [*decisions, recogniser.advance(0, to_ticks(scenario.deadline))]))
        assert decision.person == results.candidates[results.decision[trial_index]]
        assert to_seconds(decision.tick) == results.timing.latency_s[trial_index]


def test_disabling_a_modality_does_not_change_other_scores():
    def load_body_scores(study, scenario):
        observations = study.load_score_log(scenario, list_episodes(scenario)[0]).observations[0]
        matches = [match for observation in observations for match in observation.match_scores]
        return [match.scores.tolist() for match in matches if match.unit_info.modality == "body"]

    with Study(jobs=1) as study:
        body_only_scores = load_body_scores(study, create_scenario("perception.modalities=[body]"))
        assert body_only_scores == load_body_scores(study, create_scenario()) != []


def test_interrupted_study_resumes_and_recomputes_corrupt_entries(expected_tables, tmp_path, monkeypatch):
    def interrupt_sensing(items, stage, total):
        for index, item in enumerate(items):
            if stage.startswith("Sensing") and index == 4:
                raise KeyboardInterrupt
            yield item

    monkeypatch.setenv("PERCEPT_TWIN_CACHE", str(tmp_path))
    with pytest.raises(KeyboardInterrupt), Study(jobs=1, progress=interrupt_sensing) as study:
        compute_tables(study)
    corrupt_path, *intact_paths = tmp_path.rglob("*.recording")
    assert len(intact_paths) == 3
    corrupt_path.write_bytes(corrupt_path.read_bytes()[:-9] + b"something")
    next(tmp_path.rglob("*.gallery")).write_bytes(b"")
    inodes = [path.stat().st_ino for path in intact_paths]
    with Study(jobs=1) as study:
        assert compute_tables(study) == expected_tables
    assert [path.stat().st_ino for path in intact_paths] == inodes


def test_results_survive_loss_of_a_dask_worker(expected_tables, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with socket.socket() as free_socket:
        free_socket.bind(("127.0.0.1", 0))
        port = free_socket.getsockname()[1]
    address, dask_command = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    loopback_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler_command = [*dask_command, "scheduler", "--port", str(port), *loopback_options]
    worker_command = [*dask_command, "worker", address, "--no-nanny", "--nthreads", "1", *loopback_options]
    cluster_environment = os.environ | {"PERCEPT_TWIN_CACHE": str(tmp_path / "workers")}
    processes = [
        subprocess.Popen(command, env=cluster_environment, stderr=subprocess.DEVNULL)
        for command in (scheduler_command, worker_command, worker_command)
    ]

    def kill_worker_during_sensing(items, stage, total):
        for index, item in enumerate(items):
            if stage.startswith("Sensing") and index == 0:
                processes[1].kill()
            yield item

    monkeypatch.setenv("PERCEPT_TWIN_CACHE", str(tmp_path / "client"))
    try:
        with distributed.Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        with Study(scheduler=address, progress=kill_worker_during_sensing) as study:
            assert compute_tables(study) == expected_tables
        assert processes[1].wait(10) == -9
        assert not (tmp_path / "workers").exists()
    finally:
        for process in processes:
            process.kill()
            process.wait()

from sim.study.trial_trace import select_example_trials
from tests.perception.report.factories import create_results


def test_selects_every_failure_kind_before_a_success():
    results = create_results(candidate_count=87, stranger_count=40)
    labels = results.outcomes.labels[select_example_trials(results)].tolist()
    assert labels == ["misidentified", "stranger_named", "rejected", "undecided", "misidentified", "correct"]


def test_selects_single_trial_once():
    assert select_example_trials(create_results(subject_count=1, trials_per_subject=1)) == [0]

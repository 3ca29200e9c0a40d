from dataclasses import replace

from matplotlib.figure import Figure

from perception.report.style import GREEN
from sim.episode.previews import SensorPreview
from sim.report.potentials import draw_potentials
from sim.report.trial_figure import create_trial_figure
from sim.report.trial_view import SENSOR_COLOURS, TrialView
from tests.perception.report.assertions import assert_labels_fit
from tests.perception.report.factories import create_results
from tests.sim.report.factories import create_trial_trace


def test_decimation_keeps_single_sample_spike():
    results, ax = create_results(), Figure().subplots()
    trial_trace = create_trial_trace(results, 0)
    trial_trace.potentials[:] = 0
    trial_trace.potentials[0, 333] = 1
    draw_potentials(TrialView(results, trial_trace), ax)
    (potentials,) = (line.get_ydata() for line in ax.lines if line.get_color() == GREEN)
    assert len(potentials) < 500 and potentials.max() == 1


def test_sensor_and_candidate_names_fit_panel():
    results = create_results(names=[f"Bartholomew Featherstonehaugh {index}" for index in range(20)])
    previews = [SensorPreview(sensor, 0, "no subject") for sensor in (*SENSOR_COLOURS, "skin")]
    trial_trace = replace(create_trial_trace(results, 0), previews=previews)
    trial_trace.potentials[10:] = 0.1
    figure, _ = create_trial_figure(TrialView(results, trial_trace))
    assert "microphone" in [label.get_text() for label in figure.axes[1].get_yticklabels()]
    assert_labels_fit(figure)

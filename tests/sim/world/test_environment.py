from itertools import permutations

import pytest

from sim.world.environment import Phase, SimulationEnvironment


def log_periodically(environment, message, period_s, last_tick):
    for timeout in environment.iterate_periodic_timeouts(period_s, last_tick=last_tick):
        yield timeout
        environment.log_event(message)


@pytest.mark.parametrize("start_order", list(permutations(range(3))))
def test_simultaneous_processes_run_by_phase_and_priority_regardless_of_start_order(start_order):
    environment = SimulationEnvironment()
    processes = [
        (log_periodically(environment, "robot", 0.5, 10_000), Phase.ROBOT, 0),
        (log_periodically(environment, "camera", 1, 10_000), Phase.SENSORS, 0),
        (log_periodically(environment, "kinect", 0.5, 10_000), Phase.SENSORS, 1),
    ]
    for index in start_order:
        environment.start_process(*processes[index])
    environment.run()
    assert environment.event_log == [
        (0, "robot"), (0, "camera"), (0, "kinect"),
        (5000, "robot"), (5000, "kinect"),
        (10_000, "robot"), (10_000, "camera"), (10_000, "kinect"),
    ]  # fmt: skip


def test_period_with_a_fractional_tick_count_does_not_drift():
    environment = SimulationEnvironment()
    environment.start_process(log_periodically(environment, "", 1 / 30, 600_000), Phase.SENSORS)
    environment.run()
    assert [tick for tick, _ in environment.event_log[::30]] == list(range(0, 600_001, 10_000))

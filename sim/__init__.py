"""The twin: a simulated world that plays encounters against the perception stack.

`run_scenario`, `sweep_scenario`, `tune_scenario` and `check_scenario` are the Python counterparts of the
`run`, `sweep`, `tune` and `check` commands. They are imported on first use, so `import sim` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sim.api.check import CheckResult, check_scenario
    from sim.api.run import RunResult, run_scenario
    from sim.api.sweep import SweepResult, sweep_scenario
    from sim.api.tune import TuneResult, tune_scenario
    from sim.study.axes import Range

__all__ = [
    "CheckResult",
    "Range",
    "RunResult",
    "SweepResult",
    "TuneResult",
    "check_scenario",
    "run_scenario",
    "sweep_scenario",
    "tune_scenario",
]

_DEFINING_MODULES = {
    "CheckResult": "sim.api.check",
    "Range": "sim.study.axes",
    "RunResult": "sim.api.run",
    "SweepResult": "sim.api.sweep",
    "TuneResult": "sim.api.tune",
    "check_scenario": "sim.api.check",
    "run_scenario": "sim.api.run",
    "sweep_scenario": "sim.api.sweep",
    "tune_scenario": "sim.api.tune",
}


def __getattr__(name: str) -> object:
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module 'sim' has no attribute '{name}'")
    return getattr(import_module(_DEFINING_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__

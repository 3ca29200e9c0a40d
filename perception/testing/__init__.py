"""Property tests of binding timing: Hypothesis strategies for evidence, and a harness that plays it.

See docs/testing.md. This package needs the `testing` extra.
"""

from importlib.util import find_spec

from perception.common.errors import create_missing_extra_error

if find_spec("hypothesis") is None:
    raise ModuleNotFoundError(str(create_missing_extra_error("testing", __name__)), name="hypothesis")

from perception.testing.harness import TimelineResult, play_timeline, sweep_thresholds
from perception.testing.strategies import timelines
from perception.testing.timeline import Evidence, Timeline

__all__ = ["Evidence", "Timeline", "TimelineResult", "play_timeline", "sweep_thresholds", "timelines"]

"""The acceptance limits that the `check` command enforces."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from perception.common.config.fields import Fraction, Number, Seconds, Section


class RateLimit(Section):
    at_least: Fraction | None = None
    """The minimum accepted value."""
    at_most: Fraction | None = None
    """The maximum accepted value."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("expected at_least or at_most")
        if (self.at_least or 0) > (1 if self.at_most is None else self.at_most):
            raise ValueError(f"at_least ({self.at_least:g}) must not exceed at_most ({self.at_most:g})")
        return self


class TimeLimit(Section):
    at_most: Annotated[Seconds, Field(gt=0)]
    """The maximum accepted latency."""


class Tolerance(Section):
    rates: Fraction = 0.03
    """The maximum net deterioration of a rate over all trials, relative to the baseline."""
    latency: Annotated[Number, Field(ge=0, le=10)] = 0.1
    """The maximum relative increase of the mean latency."""


class Limits(Section):
    rank1: RateLimit | None = None
    correct: RateLimit | None = None
    misidentified: RateLimit | None = None
    rejected: RateLimit | None = None
    undecided: RateLimit | None = None
    stranger_named: RateLimit | None = None
    latency_mean: TimeLimit | None = None
    latency_p95: TimeLimit | None = None


class Expectations(Limits):
    tolerance: Tolerance = Tolerance()

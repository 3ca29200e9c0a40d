"""Scenario quantities that are either constants or distributions sampled in each trial."""

from typing import Annotated, Protocol, Self

from pydantic import AfterValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from perception.common.config.fields import Decibels, Fraction, Lux, Metres, Radians, Seconds, Section, Speed
from perception.common.config.quantities import QuantityError

# Truncation gives every distribution a finite support, so ranges and collisions can be checked up front.
TRUNCATION_SD = 3.0
MAX_DURATION_S = 3600.0
MAX_COORDINATE_M = 200.0


class UniformGenerator(Protocol):
    """The required subset of `numpy.random.Generator`. The schema loads faster without NumPy."""

    def random(self) -> float: ...


class Distribution[T: float](Section):
    """A distribution that replaces a constant. Exactly one of the keys must be given."""

    model_config = ConfigDict(use_attribute_docstrings=False)  # pydantic cannot locate a generic's source

    uniform: tuple[T, T] | None = Field(None, description="The lower and upper bounds.")
    normal: tuple[T, T] | None = Field(None, description="The mean and the SD. Truncated at 3 SD.")
    choice: list[T] | None = Field(None, min_length=1, max_length=1000, description="Equiprobable values.")

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        if [self.uniform, self.normal, self.choice].count(None) != 2:
            raise ValueError("expected a value, or exactly one of uniform, normal and choice")
        if self.uniform and self.uniform[0] > self.uniform[1]:
            template = "uniform requires [low, high] with low <= high, got [{low}, {high}]"
            raise QuantityError(template, low=self.uniform[0], high=self.uniform[1])
        if self.normal and self.normal[1] < 0:
            raise QuantityError("normal requires a non-negative SD, got {sd}", sd=self.normal[1])
        return self


type RandomValue = float | Distribution[float]


def get_bounds(value: RandomValue) -> tuple[float, float]:
    """Get the minimum and maximum of the support of `value`."""
    if not isinstance(value, Distribution):
        return value, value
    if value.normal:
        mean, sd = value.normal
        return mean - TRUNCATION_SD * sd, mean + TRUNCATION_SD * sd
    values = value.uniform or value.choice or ()
    return min(values), max(values)


def draw_value(value: RandomValue, rng: UniformGenerator) -> float:
    """Draw from `value` by inverse transform sampling.

    A constant also consumes one random number, so replacing a distribution does not shift later draws.
    """
    quantile = rng.random()
    low, high = get_bounds(value)
    if isinstance(value, Distribution) and value.choice:
        return value.choice[int(quantile * len(value.choice))]
    if isinstance(value, Distribution) and value.normal:
        from statistics import NormalDist

        mean, sd = value.normal
        tail_probability = NormalDist().cdf(-TRUNCATION_SD)
        return mean + sd * NormalDist().inv_cdf(tail_probability + quantile * (1 - 2 * tail_probability))
    return low + quantile * (high - low)


def draw_position(position: tuple[RandomValue, RandomValue], rng: UniformGenerator) -> tuple[float, float]:
    return draw_value(position[0], rng), draw_value(position[1], rng)


def require_range(low: float, high: float, unit: str) -> AfterValidator:
    """Create a validator that requires a value's whole support to lie in [`low`, `high`], in SI units."""

    def check_range(value: RandomValue) -> RandomValue:
        minimum, maximum = get_bounds(value)
        if minimum < low or maximum > high:
            template = "must be between {minimum} and {maximum}"
            template += ", but the distribution can reach {extreme}" if minimum < maximum else ""
            extreme = minimum if minimum < low else maximum
            raise QuantityError(template, unit, minimum=low, maximum=high, extreme=extreme)
        return value

    return AfterValidator(check_range)


def _get_union_tag(value: object) -> str:
    return "(random)" if isinstance(value, dict | Distribution) else "(fixed)"


# The parentheses distinguish union tags from keys in the location of a validation error.
_FIXED, _RANDOM, _BY_TAG = Tag("(fixed)"), Tag("(random)"), Discriminator(_get_union_tag)

RandomSeconds = Annotated[Annotated[Seconds, _FIXED] | Annotated[Distribution[Seconds], _RANDOM], _BY_TAG]
RandomMetres = Annotated[Annotated[Metres, _FIXED] | Annotated[Distribution[Metres], _RANDOM], _BY_TAG]
RandomRadians = Annotated[Annotated[Radians, _FIXED] | Annotated[Distribution[Radians], _RANDOM], _BY_TAG]
RandomSpeed = Annotated[Annotated[Speed, _FIXED] | Annotated[Distribution[Speed], _RANDOM], _BY_TAG]
RandomLux = Annotated[Annotated[Lux, _FIXED] | Annotated[Distribution[Lux], _RANDOM], _BY_TAG]
RandomDecibels = Annotated[Annotated[Decibels, _FIXED] | Annotated[Distribution[Decibels], _RANDOM], _BY_TAG]
RandomFraction = Annotated[
    Annotated[Fraction, _FIXED] | Annotated[Distribution[Fraction], _RANDOM], _BY_TAG, require_range(0, 1, "")
]

Time = Annotated[RandomSeconds, require_range(0, MAX_DURATION_S, "s")]
Direction = Annotated[RandomRadians, require_range(-6.3, 6.3, "rad")]
Coordinate = Annotated[RandomMetres, require_range(-MAX_COORDINATE_M, MAX_COORDINATE_M, "m")]
Position = tuple[Coordinate, Coordinate]

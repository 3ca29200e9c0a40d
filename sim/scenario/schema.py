"""The scenario schema. Sensor data depend on `seed`, `duration`, `population`, `world` and `sensors`."""

from collections.abc import Callable
from typing import Annotated, Self

from pydantic import Field, model_validator

from perception.common.config.fields import Count, Seconds, Section
from perception.settings import Settings
from sim.scenario.distributions import MAX_DURATION_S, get_bounds
from sim.scenario.expect import Expectations
from sim.scenario.population import PopulationSettings
from sim.scenario.sensors import Sensors
from sim.scenario.validation import raise_validation_error
from sim.scenario.world import World


class Scenario(Section):
    format: Annotated[Count, Field(ge=1, le=1)] = 1
    """The version of the file format."""
    name: Annotated[str, Field(min_length=1, max_length=200)] = "scenario"
    """The title of the report."""
    description: Annotated[str, Field(max_length=2000)] = ""
    """A short description of the scenario."""
    seed: Annotated[Count, Field(lt=2**63)] = 0
    """The random seed of the encounters. `population.seed` determines the people."""
    trials: Annotated[Count, Field(ge=1, le=100_000)] = 10
    """The number of trials per subject."""
    duration: Annotated[Seconds, Field(ge=0.1, le=MAX_DURATION_S)] = 6.0
    """The duration of one episode. The sensors run throughout."""
    deadline: Annotated[Seconds, Field(gt=0, le=MAX_DURATION_S)] = 4.0
    """The time allowed for a decision, measured from a role's onset."""
    population: PopulationSettings = Field(default_factory=PopulationSettings)
    """The enrolled population and the probe subjects."""
    world: World
    """The building, the robot and the scripted people."""
    sensors: Sensors = Field(default_factory=Sensors)
    """The robot's sensors."""
    perception: Settings = Field(default_factory=Settings)
    """The recognition settings."""
    expect: Expectations = Field(default_factory=Expectations)
    """The acceptance limits that `check` enforces."""

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        """Pickle as JSON, because the parametrised `Distribution` classes are not importable by name."""
        return self.model_validate_json, (self.model_dump_json(),)

    @model_validator(mode="after")
    def _check_deadline(self) -> Self:
        for name, role in self.world.cast.items():
            if self.deadline > role.sensed_for:
                message = f"must not exceed world.cast.{name}.sensed_for ({role.sensed_for:g} s)"
                raise_validation_error(("deadline",), self.deadline, message)
            onset_s = get_bounds(role.onset.after)[1]
            if role.onset.stop:
                onset_s += self.world.robot.estimate_arrival_time_s(role.onset.stop)
            if onset_s + self.deadline > self.duration + 1e-9:
                origin = f" from the onset of '{name}' at {onset_s:.1f} s or later" if onset_s else ""
                message = f"{self.deadline:g} s{origin} ends after the duration of {self.duration:g} s"
                raise_validation_error(("deadline",), self.deadline, message)
        return self

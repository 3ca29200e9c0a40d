"""The roles of a scenario: initial states, onsets and scripts."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from perception.common.config.fields import Seconds, Section
from perception.common.errors import suggest_name
from sim.scenario.distributions import (
    MAX_DURATION_S,
    Direction,
    Position,
    RandomFraction,
    RandomRadians,
    RandomSeconds,
    RandomSpeed,
    Time,
    require_range,
)
from sim.scenario.validation import Name, raise_validation_error

MovementDuration = Annotated[RandomSeconds, require_range(0.1, 60, "s")]


class Walk(Section):
    """Walk in a straight line, turning toward the target while moving. Consecutive walks do not stop."""

    walk: Position
    """The target position [x, y]."""
    speed: Annotated[RandomSpeed, require_range(0.1, 3, "m/s")] = 1.15
    """The walking speed, typically 0.9 to 1.4 m/s."""


class Turn(Section):
    """Rotate the body in place."""

    turn: Direction
    """The target heading, anticlockwise."""
    relative_to: Literal["robot", "room"] = "robot"
    """The reference of the heading: 0 faces the robot with `robot`, and east with `room`."""
    over: MovementDuration = 0.8
    """The duration of the movement."""


class HeadPose(Section):
    """The head's orientation and the facial expression."""

    at: Literal["robot", "ahead"] = "robot"
    """The reference of the angles. With `robot`, the head tracks the robot within the neck's range."""
    yaw: Annotated[RandomRadians, require_range(-1.6, 1.6, "rad")] = 0.0
    """The yaw angle; positive is to the person's left."""
    pitch: Annotated[RandomRadians, require_range(-1, 1, "rad")] = 0.0
    """The pitch angle; positive is upward."""
    roll: Annotated[RandomRadians, require_range(-0.8, 0.8, "rad")] = 0.0
    """The roll angle, toward a shoulder."""
    smile: RandomFraction = 0.0
    """The intensity of the smile, from 0 to 1."""
    sway: Annotated[RandomRadians, require_range(0, 0.5, "rad")] = 0.035
    """The SD of the slow random drift about these angles."""


class Look(Section):
    """Change the head pose."""

    look: HeadPose
    """The target head pose, which is held until the next `look`."""
    over: MovementDuration = 0.4
    """The duration of the movement."""
    meanwhile: bool = False
    """Whether the next step starts immediately and runs concurrently."""


class Wait(Section):
    """Hold the current pose."""

    wait: Time
    """The duration of the wait."""


class Sit(Section):
    """Sit down on a 45 cm high seat directly behind the person."""

    sit: MovementDuration
    """The duration of sitting down."""


class Stand(Section):
    """Stand up, moving forward from the seat."""

    stand: MovementDuration
    """The duration of standing up, typically about 2 s."""


class Speak(Section):
    """Speak strings of digits."""

    speak: Annotated[RandomSeconds, require_range(0.2, 600, "s")]
    """The duration of the speech."""
    meanwhile: bool = False
    """Whether the next step starts immediately and runs concurrently."""


class Touch(Section):
    """Perform the episode's gesture on the robot's skin, which must be within `sensors.skin.reach`."""

    touch: Annotated[RandomSeconds, require_range(0.2, 600, "s")]
    """The duration of the gesture."""
    meanwhile: bool = False
    """Whether the next step starts immediately and runs concurrently."""


_ACTIONS = ("walk", "turn", "look", "wait", "sit", "stand", "speak", "touch")


def _find_actions(step: object) -> list[str]:
    keys = type(step).model_fields if isinstance(step, Section) else step if isinstance(step, dict) else ()
    return [action for action in _ACTIONS if action in keys]


def _check_single_action(step: object) -> object:
    actions = _find_actions(step)
    if len(actions) > 1:
        raise ValueError(f"expected one action per step, got {' and '.join(actions)}; start each with a dash")
    if not actions and isinstance(step, dict) and step:
        key = str(next(iter(step)))
        raise ValueError(f"unknown step '{key}'; {suggest_name(key, _ACTIONS)}")
    if not actions:
        raise ValueError(f"expected a step such as 'stand: 2 s'; choose from {', '.join(_ACTIONS)}")
    return step


Step = Annotated[
    Annotated[Walk, Tag("(walk)")]
    | Annotated[Turn, Tag("(turn)")]
    | Annotated[Look, Tag("(look)")]
    | Annotated[Wait, Tag("(wait)")]
    | Annotated[Sit, Tag("(sit)")]
    | Annotated[Stand, Tag("(stand)")]
    | Annotated[Speak, Tag("(speak)")]
    | Annotated[Touch, Tag("(touch)")],
    Discriminator(lambda step: f"({_find_actions(step)[0]})"),
    BeforeValidator(_check_single_action),
]


class InitialState(Section):
    """The person's pose from the start of the episode until the onset."""

    at: Position
    """The position [x, y] of the person, or of the seat if seated."""
    heading: Direction = 0.0
    """The body's heading: 0 is east, 90 deg north."""
    seated: bool = False
    """Whether the person is seated."""
    head: HeadPose = HeadPose()
    """The initial head pose."""


class Onset(Section):
    """The start of an encounter. The script, sensing, latency and the deadline all start at the onset."""

    stop: Name | None = None
    """The name of the waypoint at which the robot's arrival triggers the onset."""
    door: Name | None = None
    """The name of the room into which the robot's entry triggers the onset."""
    after: Time = 0.0
    """The delay after the `stop` or `door` trigger or, without either, after the start of the episode."""

    @model_validator(mode="after")
    def _check_single_trigger(self) -> Self:
        if self.stop and self.door:
            raise ValueError(
                f"expected stop or door, not both; got stop '{self.stop}' and door '{self.door}'"
            )
        return self


class Role(Section):
    """A scripted encounter that is run for each subject."""

    room: Name
    """The room of the encounter. The role is assigned to its residents."""
    start: InitialState
    """The initial position and pose."""
    onset: Onset = Onset()
    """The trigger that starts the encounter."""
    sensed_for: Annotated[Seconds, Field(gt=0, le=MAX_DURATION_S)] = 30.0
    """The time for which this person is sensed after the onset, limited by the end of the episode."""
    script: Annotated[tuple[Step, ...], Field(max_length=1000)] = ()
    """The steps that the person performs in sequence, starting at the onset."""

    @model_validator(mode="after")
    def _check_posture_transitions(self) -> Self:
        is_seated = self.start.seated
        for index, step in enumerate(self.script):
            if isinstance(step, Walk | Sit) and is_seated:
                message = "the person is seated at this step; insert 'stand: 2 s' before it"
                raise_validation_error(("script", index), step, message)
            if isinstance(step, Stand) and not is_seated:
                raise_validation_error(("script", index), step, "the person is already standing at this step")
            is_seated = isinstance(step, Sit) or (is_seated and not isinstance(step, Stand))
        return self

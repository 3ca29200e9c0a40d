"""The base class of configuration schemas, and numeric field types that accept a unit suffix."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from perception.common.config import quantities


class Section(BaseModel):
    """An immutable schema that rejects unknown keys. Attribute docstrings become the reference docs."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected an integer")
    return value


_QUANTITY_SCHEMA = WithJsonSchema({"type": ["number", "string"]})

# These are plain assignments because pydantic treats the metadata of a `type` alias differently.
Number = Annotated[float, BeforeValidator(quantities.NUMBER)]
Count = Annotated[int, BeforeValidator(_reject_boolean), Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(quantities.FRACTION), _QUANTITY_SCHEMA]
Seconds = Annotated[float, BeforeValidator(quantities.TIME), _QUANTITY_SCHEMA]
Metres = Annotated[float, BeforeValidator(quantities.LENGTH), _QUANTITY_SCHEMA]
Radians = Annotated[float, BeforeValidator(quantities.ANGLE), _QUANTITY_SCHEMA]
Hertz = Annotated[float, BeforeValidator(quantities.RATE), _QUANTITY_SCHEMA]
Speed = Annotated[float, BeforeValidator(quantities.SPEED), _QUANTITY_SCHEMA]
TurnRate = Annotated[float, BeforeValidator(quantities.TURN_RATE), _QUANTITY_SCHEMA]
Volts = Annotated[float, BeforeValidator(quantities.VOLTAGE), _QUANTITY_SCHEMA]
Amperes = Annotated[float, BeforeValidator(quantities.CURRENT), _QUANTITY_SCHEMA]
Decibels = Annotated[float, BeforeValidator(quantities.LEVEL), _QUANTITY_SCHEMA]
Lux = Annotated[float, BeforeValidator(quantities.ILLUMINANCE), _QUANTITY_SCHEMA]

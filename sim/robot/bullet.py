"""Access to PyBullet, which is imported on first use and with its start-up banner suppressed."""

import importlib.metadata
import math
import weakref
from functools import cache, partial
from types import ModuleType
from typing import Any

from perception.common.errors import InputError
from perception.common.process import suppress_native_stderr

# Collision filter groups. Rays ignore the robot, and the robot does not collide with people.
STATIC_GROUP, ROBOT_GROUP, PERSON_GROUP = 2, 4, 8
IDENTITY_QUATERNION = (0.0, 0.0, 0.0, 1.0)

_NOT_INSTALLED_MESSAGE = (
    "PyBullet is not installed: run `python scripts/install_pybullet.py` in the checkout, "
    "or `pip install pybullet`"
)


def get_pybullet_version() -> str:
    """Return PyBullet's version without importing it. Raise `InputError` if it is not installed."""
    try:
        return importlib.metadata.version("pybullet")
    except importlib.metadata.PackageNotFoundError:
        raise InputError(_NOT_INSTALLED_MESSAGE) from None


@cache
def _import_pybullet() -> ModuleType:
    try:
        with suppress_native_stderr():
            return importlib.import_module("pybullet")
    except ModuleNotFoundError:
        raise InputError(_NOT_INSTALLED_MESSAGE) from None


class BulletClient:
    """A private headless physics server, with PyBullet's functions and constants as attributes.

    The constructor raises `InputError` if PyBullet is not installed.
    """

    def __init__(self) -> None:
        pybullet = _import_pybullet()
        self._client_id = pybullet.connect(pybullet.DIRECT)
        weakref.finalize(self, pybullet.disconnect, self._client_id)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(_import_pybullet(), name)
        if callable(attribute):
            attribute = partial(attribute, physicsClientId=self._client_id)
        setattr(self, name, attribute)
        return attribute


def convert_yaw_to_quaternion(yaw_rad: float) -> tuple[float, float, float, float]:
    """Return the (x, y, z, w) quaternion of a rotation about the vertical axis."""
    return 0.0, 0.0, math.sin(yaw_rad / 2), math.cos(yaw_rad / 2)

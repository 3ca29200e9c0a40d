"""The exception for invalid input, and helpers that build its messages."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The user's input is invalid. Commands print the message without a traceback and exit with 2."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a hint for an unknown `name`: the closest of `valid_names`, or all of them."""
    choices = sorted(valid_names)
    closest = difflib.get_close_matches(name, choices, n=1)
    return f"did you mean '{closest[0]}'?" if closest else f"choose from {', '.join(choices)}"


def create_missing_extra_error(extra: str, purpose: str) -> InputError:
    """Return the error for an optional dependency that is not installed."""
    return InputError(f'{purpose} needs an extra: run pip install ".[{extra}]" in the checkout')

"""The phones of the spoken digits, as targets for a source-filter synthesiser."""

from typing import NamedTuple


class Phone(NamedTuple):
    """Targets for an adult man. Amplitudes are relative to a vowel; `frication_hz` is the noise peak."""

    duration_s: float
    f1_hz: float
    f2_hz: float
    f3_hz: float
    voicing: float = 1.0
    nasality: float = 0.0
    frication: float = 0.0
    frication_hz: float = 4000.0


PHONES = {
    "iy": Phone(0.17, 290, 2250, 2950),
    "ih": Phone(0.11, 410, 1950, 2570),
    "ey": Phone(0.13, 470, 1950, 2560),
    "eh": Phone(0.12, 550, 1750, 2500),
    "ah": Phone(0.14, 630, 1220, 2500),
    "ax": Phone(0.06, 480, 1450, 2480, voicing=0.6),
    "aa": Phone(0.16, 720, 1200, 2480),
    "ao": Phone(0.15, 520, 840, 2400),
    "ow": Phone(0.14, 520, 1000, 2380),
    "uw": Phone(0.15, 330, 1050, 2260, voicing=0.8),
    "y": Phone(0.08, 380, 2050, 2650, voicing=0.7),
    "w": Phone(0.08, 320, 700, 2250, voicing=0.5),
    "r": Phone(0.08, 400, 1150, 1620, voicing=0.7),
    "n": Phone(0.09, 280, 1450, 2550, voicing=0.35, nasality=1.0),
    "v": Phone(0.06, 260, 1150, 2250, voicing=0.2, frication=0.02, frication_hz=6500),
    "z": Phone(0.09, 260, 1500, 2600, voicing=0.2, frication=0.08, frication_hz=5400),
    "s": Phone(0.12, 330, 1500, 2600, voicing=0.0, frication=0.09, frication_hz=5500),
    "f": Phone(0.10, 340, 1100, 2250, voicing=0.0, frication=0.025, frication_hz=6500),
    "th": Phone(0.10, 330, 1400, 2550, voicing=0.0, frication=0.02, frication_hz=6000),
    "t": Phone(0.06, 380, 1700, 2650, voicing=0.0, frication=0.08, frication_hz=4000),
    "k": Phone(0.03, 320, 2100, 2600, voicing=0.0, frication=0.06, frication_hz=2300),
    "stop": Phone(0.08, 300, 1800, 2600, voicing=0.0),
}

DIGITS = tuple(
    transcription.split()
    for transcription in (
        "z ih r ow",
        "w ah n",
        "t uw",
        "th r iy",
        "f ao r",
        "f aa y v",
        "s ih stop k s",
        "s eh v ax n",
        "ey y stop t",
        "n aa y n",
        "ow w",
    )
)
"""The phone sequences of the digits 0 to 9, and of "oh" at index 10."""

STRING_LENGTHS = (1, 1, 2, 3, 4, 5, 7)
"""A TIDIGITS speaker says 22 single digits, and 11 strings each of 2, 3, 4, 5 and 7 digits."""

"""Parsing of a table's time column: numbers, clock times or ISO 8601 dates."""

from collections.abc import Sequence

import numpy as np

from perception.common.arrays import Array, Floats

# Seconds per unit by normalised column name, in order of preference. None means that it is inferred.
_UNITS_S: dict[str, float | None] = {
    **dict.fromkeys(("time", "times", "timesec", "timeseconds", "seconds", "t"), 1.0),
    "timems": 1e-3,
    **{
        f"timestamp{suffix}": None for suffix in ("", "s", "sec", "ms", "us", "usec", "ns")
    },
    **dict.fromkeys(("timeus", "timens", "stamp", "datetime")),
}  # fmt: skip
_MAX_UNIX_TIME_S = 1e11
_MIN_FRAME_INTERVAL_S, _MAX_FRAME_INTERVAL_S = 1e-4, 5
_DAY_S = 86_400
# An optional date in any locale, then [hours:]minutes:seconds. Spreadsheets omit the hours.
_CLOCK_PATTERN = r"(?i)^(?:.{1,40}\s)?(?:(\d{1,2}):)?(\d{1,2}):(\d{2}(?:\.\d+)?)\s*(?:([AP])M)?$"


def find_time_column(columns: Sequence[str]) -> str | None:
    """Return the name of the time column among normalised `columns`, if there is one."""
    return next((name for name in _UNITS_S if name in columns), None)


class TimeParser:
    """Converts consecutive chunks of the time column `name` to seconds from an arbitrary origin."""

    def __init__(self, name: str) -> None:
        self._declared_unit_s = _UNITS_S[name]
        self._unit_s: float | None = None
        self._previous_clock_s: Floats = np.empty(0)

    def parse_cells(self, cells: Array) -> Floats:
        """Return the seconds of each string in `cells`; NaN where it is not a time."""
        import pandas as pd

        text = pd.Series(cells, dtype="string").str.normalize("NFKC").str.replace("−", "-")
        text = text.str.replace(r"(?<=\d),(?=\d)", ".", regex=True)
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if np.isfinite(numbers).any():
            self._unit_s = self._unit_s or self._infer_unit(numbers[np.isfinite(numbers)])
            return np.where(np.isfinite(numbers), numbers * self._unit_s, np.nan)
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        if dates.notna().any():
            return np.asarray((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), dtype=float)
        parts = text.str.extract(_CLOCK_PATTERN)
        hours, minutes, seconds = parts[[0, 1, 2]].astype("Float64").to_numpy(dtype=float, na_value=np.nan).T
        # Differences survive a wrap at any multiple of the period, so AM and PM need not be told apart.
        period_s = 3600 if np.isnan(hours).all() else _DAY_S // 2 if parts[3].notna().any() else _DAY_S
        clock_s = 3600 * np.nan_to_num(hours) + 60 * minutes + seconds
        is_valid = np.isfinite(clock_s)
        unwrapped_s = np.unwrap(np.concatenate([self._previous_clock_s, clock_s[is_valid]]), period=period_s)
        clock_s[is_valid], self._previous_clock_s = (
            unwrapped_s[len(self._previous_clock_s) :],
            unwrapped_s[-1:],
        )
        return np.asarray(clock_s)

    def _infer_unit(self, numbers: Floats) -> float:
        """Return the declared unit, unless there is none or the values contradict it."""
        intervals = np.diff(np.unique(numbers))
        interval = np.median(intervals) if len(intervals) else 0
        if 0 < interval < _MIN_FRAME_INTERVAL_S:
            return _DAY_S  # a spreadsheet's serial dates
        if self._declared_unit_s and abs(numbers[0]) * self._declared_unit_s < _MAX_UNIX_TIME_S:
            return self._declared_unit_s
        return next((unit_s for unit_s in (1, 1e-3, 1e-6) if interval * unit_s < _MAX_FRAME_INTERVAL_S), 1e-9)

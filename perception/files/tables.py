"""Chunked reader of plain or gzipped CSV files, with detection of the encoding, dialect and header row."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from perception.common.arrays import Array, Floats, Ints
from perception.common.errors import InputError

MAX_BYTES = 2**31
"""The maximum decompressed size of a table: over four times the CoST data set."""
_DETECTION_BYTES = 2**16
_CHUNK_CELLS = 2**20
_SEPARATORS = ",;\t|"
_MISSING_VALUES = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
_NON_ASCII_BYTES = bytes(range(128, 256))
_GZIP_MAGIC = b"\x1f\x8b"
_MAX_DEFLATE_RATIO = 1032


@dataclass(frozen=True, eq=False)
class TableChunk:
    """Consecutive rows of a table.

    `numbers` is (rows, numeric columns), with NaN for an empty cell. `strings` is (rows, string columns) of
    stripped str. `line_numbers` (rows,) counts from 1.
    """

    numbers: Floats
    strings: Array
    line_numbers: Ints


@dataclass(frozen=True)
class Table:
    """A CSV file with its detected dialect. `columns` holds the header's normalised names."""

    path: Path
    columns: tuple[str, ...]
    max_cell_count: int
    """One more than the cell count of the header or the first row, to allow a trailing separator."""
    header_line: int
    separator: str
    decimal: str
    encoding: str

    def get_column_index(self, name: str) -> int:
        """Return the index of the column `name`, which must occur exactly once."""
        if self.columns.count(name) != 1:
            quantifier = "more than one" if name in self.columns else "no"
            raise InputError(f"{self.path}:{self.header_line}: the header has {quantifier} column '{name}'")
        return self.columns.index(name)

    def read_chunks(
        self,
        numeric_indices: Sequence[int],
        string_indices: Sequence[int] = (),
        *,
        keep_string_rows: bool = False,
    ) -> Iterator[TableChunk]:
        """Yield the given columns, skipping rows whose numeric cells are all empty.

        With `keep_string_rows`, a row is skipped only if its string cells are all empty too.
        """
        import pandas as pd

        all_indices = range(self.max_cell_count)
        surplus_indices = [
            index for index in all_indices[len(self.columns) :] if index not in numeric_indices
        ]
        with _open_decompressed(self.path) as stream:
            reader = pd.read_csv(
                stream,
                sep=self.separator,
                decimal=self.decimal,
                encoding=self.encoding,
                names=all_indices,
                index_col=False,
                skiprows=self.header_line,
                skipinitialspace=True,
                skip_blank_lines=False,
                dtype=dict.fromkeys(string_indices, object),
                keep_default_na=False,
                na_values={
                    index: [""] if index in string_indices else _MISSING_VALUES for index in all_indices
                },
                chunksize=max(1, _CHUNK_CELLS // self.max_cell_count),
                low_memory=False,
            )
            for rows in reader:
                _check_size(self.path, stream.tell())
                if (row_index := rows[surplus_indices].first_valid_index()) is not None:
                    line = self._to_line_number(row_index)
                    raise InputError(f"{self.path}:{line}: the row has more cells than the header")
                numbers = np.array([self._parse_numbers(rows[index]) for index in numeric_indices]).T
                strings = np.array([_parse_strings(rows[index]) for index in string_indices], dtype=object)
                strings = strings.reshape(-1, len(rows) or 1).T
                has_data = ~np.isnan(numbers).all(axis=1)
                if keep_string_rows and string_indices:
                    has_data |= (strings != "").any(axis=1)
                if has_data.any():
                    line_numbers = self._to_line_number(rows.index.to_numpy())
                    yield TableChunk(numbers[has_data], strings[has_data], line_numbers[has_data])

    def _to_line_number(self, row_index: Any) -> Any:
        return row_index + self.header_line + 1

    def _parse_numbers(self, column: Any) -> Floats:
        import pandas as pd

        if column.dtype.kind in "iuf":
            return np.asarray(column, dtype=float)
        cells = column.astype("string").str.normalize("NFKC").str.strip().replace("", None)
        values = pd.to_numeric(cells.str.replace("−", "-").str.replace(",", "."), errors="coerce")
        invalid_cells = cells[values.isna() & cells.notna()]
        if len(invalid_cells):
            name = dict(enumerate(self.columns)).get(column.name) or column.name + 1
            location = f"{self.path}:{self._to_line_number(invalid_cells.index[0])}"
            raise InputError(f"{location}: '{invalid_cells.iloc[0][:40]}' in column '{name}' is not a number")
        return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))


def normalise_column_name(name: str) -> str:
    """Remove case, whitespace and punctuation: `Hip_Center X` becomes `hipcenterx`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def open_table(path: Path, *, is_header: Callable[[Sequence[str]], bool], expected: str) -> Table:
    """Detect a file's dialect and header: the first row whose normalised cells satisfy `is_header`.

    `expected` describes the header in the error message if there is no such row.
    """
    from charset_normalizer import from_bytes

    with _open_decompressed(path) as stream:
        prefix = stream.read(_DETECTION_BYTES).rstrip(_NON_ASCII_BYTES)  # drop a truncated character
    decodings = from_bytes(prefix, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Prefer UTF-8: it also decodes as cp1252, but cp1252 text is rarely valid UTF-8.
    decoded = max(decodings, key=lambda decoding: decoding.encoding == "utf_8", default=None)
    lines = re.split(r"\r\n|\r|\n", str(decoded or ""))
    for line_number, line in enumerate(lines, start=1):
        separator = max(_SEPARATORS, key=line.count)
        columns = [normalise_column_name(name) for name in next(csv.reader([line], delimiter=separator), [])]
        if decoded and columns and is_header(columns):
            max_cell_count = max(row.count(separator) for row in lines[line_number - 1 : line_number + 1]) + 2
            has_decimal_comma = separator != "," and any(
                re.search(r"\d,\d", row) for row in lines[line_number:]
            )
            decimal = "," if has_decimal_comma else "."
            return Table(
                path, tuple(columns), max_cell_count, line_number, separator, decimal, decoded.encoding
            )
    raise InputError(f"{path}: found no header row with {expected}")


def _parse_strings(column: Any) -> Array:
    codes, unique_values = column.factorize()  # an empty cell has code -1, which selects the final ""
    normalised = [*(unicodedata.normalize("NFC", value.rstrip("\0").strip()) for value in unique_values), ""]
    return np.asarray(np.array(normalised, dtype=object)[codes])


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise InputError(f"{path}: a table must be at most {MAX_BYTES >> 30} GB decompressed; split the file")


@contextmanager
def _open_decompressed(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a plain or gzipped file, and convert read, decoding and parse errors to InputError."""
    from pandas.errors import ParserError

    try:
        with path.open("rb") as file:
            _check_size(path, path.stat().st_size)
            if file.peek(2)[:2] != _GZIP_MAGIC:
                yield file
                return
            file.seek(-4, io.SEEK_END)
            declared_size = int.from_bytes(file.read(), "little")  # gzip's ISIZE trailer
            # A ratio above DEFLATE's maximum means that the file is truncated and has no trailer.
            if declared_size < _MAX_DEFLATE_RATIO * path.stat().st_size:
                _check_size(path, declared_size)
            file.seek(0)
            yield gzip.GzipFile(fileobj=file)
    except (OSError, EOFError, zlib.error, UnicodeError, ParserError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"{path}: cannot be read as a table ({reason})") from error

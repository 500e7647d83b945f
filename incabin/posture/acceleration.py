"""The vehicle's acceleration, from a CSV, at the times of a recording's frames."""

import re
from itertools import chain
from pathlib import Path

import numpy as np

from incabin.io.errors import UserError
from incabin.io.names import canonical
from incabin.io.tables import read_rows

STANDARD_GRAVITY = 9.80665
SMOOTHING_S = 0.5
"""Road vibration is no manoeuvre, so each frame gets the mean over this long."""
LONGEST_GAP_S = 2

_OF = r"(a|acc|accel|acceleration)_?"
_NAMES = {
    "time": re.compile(r"t|time|timestamp|time_stamp|seconds"),
    "forward": re.compile(
        rf"{_OF}(x|lon|long|longitudinal|forward)|(x|lon|long)_{_OF}|(longitudinal|forward)(_{_OF})?"
    ),
    "lateral": re.compile(rf"{_OF}(y|lat|lateral)|(y|lat)_{_OF}|lateral(_{_OF})?"),
}
_UNITS = {"s": 1, "sec": 1, "ms": 0.001, "g": STANDARD_GRAVITY, "m_s2": 1, "ms2": 1, "mps2": 1, "m_s_2": 1}
_UNIT = re.compile(rf"(.+?)(?:_({'|'.join(_UNITS)}))?")


def _columns(header: list[str]) -> dict[str, tuple[int, float]]:
    """Each quantity's column, and what takes its unit to seconds or m/s²."""
    found = {}
    for position, cell in enumerate(header):
        words = canonical(re.sub(r"[^\w]+", " ", cell.replace("²", "2").replace("^", "")))
        name, unit = match.groups() if (match := _UNIT.fullmatch(words)) else ("", None)
        for quantity, pattern in _NAMES.items():
            if pattern.fullmatch(name):
                found[quantity] = position, _UNITS.get(unit or "", 1)
    return found


def read_acceleration(path: Path) -> np.ndarray:
    """(sample, 3): time in seconds, and forward and lateral acceleration in m/s², in order of time."""
    rows = read_rows(path)
    header = next((row for _, row in rows if len(_columns(row)) == len(_NAMES)), [])
    columns, below = _columns(header), next(rows, (0, []))
    # Loggers often put the units in a row of their own.
    with_units = _columns([f"{name} {unit}" for name, unit in zip(header, below[1], strict=False)])
    if len(with_units) == len(_NAMES) and any(map(str.isalpha, "".join(below[1]))):
        columns = with_units
    else:
        rows = chain([below], rows)
    if not columns:
        raise UserError(
            f"{path} lacks a header with time and two accelerations. "
            "Call the columns time_s, forward_m_s2 and "
            "lateral_m_s2; the units may also be ms and g."
        )
    positions, scales = zip(*(columns[quantity] for quantity in _NAMES), strict=True)
    samples = []
    for line, row in rows:
        cells = [row[position] if position < len(row) else "" for position in positions]
        try:
            samples.append([float(cell.replace(",", ".") or "nan") for cell in cells])
        except ValueError as error:
            raise UserError(
                f"{path}, line {line}: {', '.join(cells)} are not all numbers. Mend that line."
            ) from error
    table = np.reshape(samples, (-1, 3)) * scales
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2:
        raise UserError(f"{path} has fewer than two whole rows of numbers. Export it again.")
    return table[table[:, 0].argsort(kind="stable")]


def acceleration_at(times_s: np.ndarray, path: Path, offset_s: float) -> np.ndarray:
    """(frame, 2), and NaN where the file has nothing. `offset_s` is the file's time at the first frame."""
    if np.isnan(times_s).any():
        raise UserError(f"{path} cannot be joined to frames with no times. Give intrinsic.json an fps.")
    table = read_acceleration(path)
    logged_s, values = table[:, 0] - offset_s, table[:, 1:]
    first, last = (np.searchsorted(logged_s, times_s + side * SMOOTHING_S / 2) for side in (-1, 1))
    sums = np.vstack([[0, 0], values.cumsum(axis=0)])
    between = np.transpose([np.interp(times_s, logged_s, column, np.nan, np.nan) for column in values.T])
    between[logged_s[last.clip(max=len(table) - 1)] - logged_s[(first - 1).clip(0)] > LONGEST_GAP_S] = np.nan
    counts = (last - first)[:, None]
    joined = np.where(counts > 1, (sums[last] - sums[first]) / counts.clip(1), between)
    if np.isnan(joined).all():
        raise UserError(
            f"{path} runs from {table[0, 0]:g} to {table[-1, 0]:g} s, and meets no frame's time. "
            "Set acceleration_offset_s to the file's time at the first frame."
        )
    return joined

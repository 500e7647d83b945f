"""What `timeline.html` draws: spans and curves over one clock."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Span(NamedTuple):
    kind: str
    start: float
    length: float


@dataclass(frozen=True)
class Curve:
    title: str
    low: float
    high: float
    path: str
    """SVG's, with y from 0 at `high` to 100 at `low`."""

    @classmethod
    def of(
        cls, title: str, times: np.ndarray, values: np.ndarray, breaks: np.ndarray, most_points: int
    ) -> Curve:
        """The line is broken where a value is NaN, and after each of `breaks`. Thinning keeps the peaks."""
        low, high = np.nanmin(values), np.nanmax(values)
        stretch = np.cumsum(np.isnan(values) | np.roll(breaks, 1))
        kept = np.flatnonzero(~np.isnan(values))
        if len(kept) > most_points:
            buckets = kept * (most_points // 2) // len(values)
            ranked = kept[np.lexsort((values[kept], buckets))]
            firsts = np.unique(buckets, return_index=True)[1]
            kept = np.unique([ranked[firsts], ranked[np.roll(firsts, -1) - 1]])
        heights = 100 * (high - values[kept]) / max(high - low, 1e-9)
        starts = np.diff(stretch[kept], prepend=-1) > 0
        points = zip(times[kept].tolist(), heights.tolist(), starts.tolist(), strict=True)
        path = "".join(f"M{x:.2f} {y:.1f}h0" if start else f"L{x:.2f} {y:.1f}" for x, y, start in points)
        return cls(title, low, high, path)


@dataclass(frozen=True)
class Timeline:
    length: float
    timed: bool
    """If not, the clock counts frames."""
    bands: dict[str, list[Span]]
    curves: list[Curve]


def spans_of(kinds: np.ndarray, times: np.ndarray, lengths: np.ndarray, most: int) -> list[Span]:
    """Each run of one kind but the empty one; of too many, the longest."""
    firsts = np.flatnonzero(np.r_[True, kinds[1:] != kinds[:-1]])
    ends = (times + lengths)[np.r_[firsts[1:], len(kinds)] - 1]
    spans = [
        Span(kinds[i], times[i], end - times[i]) for i, end in zip(firsts, ends, strict=True) if kinds[i]
    ]
    return sorted(spans, key=lambda span: -span.length)[:most]

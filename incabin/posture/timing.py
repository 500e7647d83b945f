"""How long each frame stands for, where frames come unevenly or not at all."""

import numpy as np

GAP_PERIODS = 1.5
LONGEST_PERIODS = 5
"""Across a longer gap, nothing is known."""


def _period_s(times_s: np.ndarray) -> float:
    return float(np.median(np.diff(times_s))) if len(times_s) > 1 else np.nan


def gaps_after(times_s: np.ndarray) -> np.ndarray:
    """Whether frames are missing after each one."""
    return np.diff(times_s, append=times_s[-1:]) > GAP_PERIODS * _period_s(times_s)


def durations_s(times_s: np.ndarray) -> np.ndarray:
    """Until the next frame. The last frame, and one before a long gap, lasts one usual period."""
    period, steps = _period_s(times_s), np.diff(times_s, append=np.inf)
    if np.isnan(period):
        return np.full(len(times_s), np.nan)
    return np.where(steps > LONGEST_PERIODS * period, period, steps.clip(0))

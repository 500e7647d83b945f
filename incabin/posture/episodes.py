"""Stretches of a drive with a poor belt fit, or with the occupant out of position."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from incabin.posture.columns import POOR_BELT_STATES
from incabin.posture.study import Thresholds

OUT_OF_POSITION = "out_of_position"
EPISODE_COLUMNS = (
    "episode",
    "start_s",
    "duration_s",
    "first_frame",
    "last_frame",
    "reason",
    "cause",
    "peak_m_s2",
)
UNTIMED_FRAME_S = 1 / 3
"""Frames with no time are held against the thresholds at the paper's rate."""
REACTION_S = 1
"""A manoeuvre this shortly before an episode, or after its start, counts as its cause."""


def _beyond(table: pd.DataFrame, limits: Thresholds) -> pd.DataFrame:
    """For each limit, whether each frame is past it."""
    reaches = {
        "torso_forward_mm": table["torso_forward_mm"],
        "torso_sideways_mm": table["torso_inboard_mm"].abs(),
        "head_forward_mm": table["head_forward_mm"],
        "head_sideways_mm": table["head_inboard_mm"].abs(),
    }
    beyond = {name: values > (getattr(limits, name) or np.inf) for name, values in reaches.items()}
    beyond["head_to_fascia_mm"] = table["head_to_fascia_mm"] < (limits.head_to_fascia_mm or -np.inf)
    return pd.DataFrame(beyond).rename(columns=lambda name: name.removesuffix("_mm"))


def find_episodes(table: pd.DataFrame, limits: Thresholds) -> pd.DataFrame:
    """From one recording's frames, with their `duration_s` and `acceleration_m_s2`."""
    timed = table["duration_s"].notna().all()
    starts = table["time_s"].to_numpy() if timed else np.arange(len(table)) * UNTIMED_FRAME_S
    lengths = table["duration_s"].to_numpy() if timed else np.full(len(table), UNTIMED_FRAME_S)
    beyond, acceleration = _beyond(table, limits), table["acceleration_m_s2"].to_numpy()
    kinds = {state: table["belt_state"] == state for state in POOR_BELT_STATES} | {
        OUT_OF_POSITION: beyond.any(axis=1)
    }
    episodes = []
    for kind, applies in kinds.items():
        for first, last in _stretches(applies.to_numpy(), starts, lengths, limits):
            start_s = starts[first]
            around = acceleration[
                slice(*np.searchsorted(starts, [start_s - REACTION_S, start_s + REACTION_S]))
            ]
            peak = np.fmax.reduce(around, initial=np.nan)
            reasons = beyond.columns[beyond[first : last + 1].any()] if kind == OUT_OF_POSITION else []
            cause = "" if np.isnan(peak) else "manoeuvre" if peak >= limits.manoeuvre_m_s2 else "voluntary"
            timing = (start_s, starts[last] + lengths[last] - start_s) if timed else (np.nan, np.nan)
            episodes.append(
                (kind, *timing, *table["frame"].iloc[[first, last]], " ".join(reasons), cause, peak)
            )
    return pd.DataFrame(episodes, columns=EPISODE_COLUMNS).sort_values("first_frame", kind="stable")


def _stretches(
    applies: np.ndarray, starts_s: np.ndarray, lengths_s: np.ndarray, limits: Thresholds
) -> Iterator[tuple[int, int]]:
    """First and last frames. Short breaks are bridged, and what then holds too briefly is dropped."""
    frames = np.flatnonzero(applies)
    breaks_s = starts_s[frames[1:]] - (starts_s + lengths_s)[frames[:-1]]
    for run in np.split(frames, np.flatnonzero(breaks_s > limits.longest_break_s + 1e-3) + 1):
        if len(run) and lengths_s[run].sum() >= limits.least_duration_s - 1e-3:
            yield run[0], run[-1]

"""The report's numbers, as tables. Frames count by the time that they stand for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from incabin.io.errors import UserError
from incabin.posture.acceleration import acceleration_at
from incabin.posture.columns import BELT_STATES, MEASUREMENTS, STATUSES
from incabin.posture.episodes import UNTIMED_FRAME_S, find_episodes
from incabin.posture.results import Results
from incabin.posture.timing import durations_s

log = logging.getLogger(__name__)

PERCENTILES = (5, 25, 50, 75, 95)
ACCELERATIONS = ["forward_m_s2", "lateral_m_s2"]
_BIN_WIDTHS = np.outer([0.1, 1, 10, 100, 1000], [1, 2, 5]).ravel()
_MOST_BINS = 40


@dataclass(frozen=True, eq=False)
class DriveTable:
    results: Results
    frames: pd.DataFrame
    episodes: pd.DataFrame
    problem: str | None

    @classmethod
    def of(cls, results: Results) -> DriveTable:
        frames, setup = (
            results.table(["frame", "time_s", "status", "belt_state", *MEASUREMENTS]),
            results.about.setup,
        )
        times_s = frames["time_s"].to_numpy()
        frames["duration_s"] = durations_s(times_s)
        frames["weight_s"] = frames["duration_s"].fillna(UNTIMED_FRAME_S)
        frames[ACCELERATIONS] = np.nan
        problem = None
        try:
            if setup.acceleration:
                frames[ACCELERATIONS] = acceleration_at(
                    times_s, setup.acceleration, setup.acceleration_offset_s
                )
        except UserError as error:
            log.error("Error: %s", problem := str(error))
        frames["acceleration_m_s2"] = np.hypot(*frames[ACCELERATIONS].to_numpy().T)
        return cls(results, frames, find_episodes(frames, setup.thresholds), problem)

    @property
    def names(self) -> dict[str, str]:
        return {"participant": self.results.participant, "recording": self.results.name}


def coverage(drives: Sequence[DriveTable]) -> pd.DataFrame:
    """Table 6, with the reasons for what is missing."""
    rows = []
    for drive in drives:
        frames, counts = drive.frames, drive.frames["status"].value_counts()
        seated = frames[~frames["status"].isin(["no_color", "no_label", "no_occupant"])]
        belted = seated[seated["belt_state"].isin(BELT_STATES[:-2])]
        rows.append(
            drive.names
            | {"frames": len(frames), "duration_s": frames["duration_s"].sum(min_count=1)}
            | {status: counts.get(status, 0) for status in STATUSES}
            | {f"{part}_measured": seated[f"{part}_forward_mm"].notna().mean() for part in ("torso", "head")}
            | {"belt_measured": belted["belt_shoulder_distance_mm"].notna().mean()}
            | {f"covariate_{name}": value for name, value in drive.results.about.setup.covariates.items()}
        )
    return pd.DataFrame(rows)


def _measured(frames: pd.DataFrame) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    known = {name: frames[name].notna() & (frames["weight_s"] > 0) for name in MEASUREMENTS}
    return {
        name: (frames[name][rows].to_numpy(), frames["weight_s"][rows].to_numpy())
        for name, rows in known.items()
        if rows.any()
    }


def weighted_percentiles(values: np.ndarray, weights: np.ndarray, percents: Sequence[float]) -> np.ndarray:
    return np.percentile(values, percents, weights=weights, method="inverted_cdf")


def percentiles(frames: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            name,
            len(values),
            np.average(values, weights=weights),
            *weighted_percentiles(values, weights, PERCENTILES),
        )
        for name, (values, weights) in _measured(frames).items()
    ]
    return pd.DataFrame(
        rows, columns=["measurement", "frames", "mean", *(f"p{each}" for each in PERCENTILES)]
    )


def histograms(frames: pd.DataFrame) -> pd.DataFrame:
    """Figs. 7-9. The outer bins take in the half percent at either end."""
    rows = []
    for name, (values, weights) in _measured(frames).items():
        low, high = weighted_percentiles(values, weights, (0.5, 99.5))
        width = next((width for width in _BIN_WIDTHS if (high - low) / width < _MOST_BINS), high - low)
        edges = width * np.arange(low // width, high // width + 2)
        shares = np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights)[0] / weights.sum()
        rows += [(name, *row) for row in zip(edges[:-1], edges[1:], shares, strict=True)]
    return pd.DataFrame(rows, columns=["measurement", "low", "high", "share_of_time"])


def belt_states(frames: pd.DataFrame) -> pd.DataFrame:
    weights = frames.groupby("belt_state")["weight_s"].sum()
    shares = [(state, weights[state] / weights.sum()) for state in BELT_STATES if state in weights]
    return pd.DataFrame(shares, columns=["belt_state", "share_of_time"])


def episodes(drives: Sequence[DriveTable]) -> pd.DataFrame:
    table = pd.concat([drive.episodes.assign(**drive.names) for drive in drives], ignore_index=True)
    return table[[*drives[0].names, *drives[0].episodes.columns]]

"""Typical and extreme postures as 3D points for crash simulation. Each is one real frame, not an average."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from incabin.posture.columns import HEAD_COLUMNS, POINT_COLUMNS, TORSO_COLUMNS
from incabin.posture.skeleton import KEYPOINTS
from incabin.posture.summaries import DriveTable, weighted_percentiles

EXTREME_PERCENTILES = {
    "forward": ("head_forward_mm", 99),
    "inboard": ("head_inboard_mm", 99),
    "outboard": ("head_inboard_mm", 1),
    "slouched": ("hip_forward_mm", 99),
}
COLUMNS = ("posture", "recording", "frame", "keypoint", "x_mm", "y_mm", "z_mm")


def postures(drives: Sequence[DriveTable]) -> pd.DataFrame:
    """From the seat point, in SAE J211's axes: X forward, Y right, Z down."""
    frames = pd.concat([drive.frames for drive in drives], keys=range(len(drives))).dropna(
        subset="torso_forward_mm"
    )
    frames = frames[frames["weight_s"] > 0]
    if frames.empty:
        return pd.DataFrame(columns=COLUMNS)
    chosen = {"typical": _most_typical(frames)}
    for name, (column, percent) in EXTREME_PERCENTILES.items():
        if len(known := frames.dropna(subset=column)):
            (value,) = weighted_percentiles(known[column], known["weight_s"], [percent])
            chosen[name] = (known[column] - value).abs().idxmin()
    points = {
        position: _points_mm(drives[position], {frame for each, frame in chosen.values() if each == position})
        for position in {position for position, _ in chosen.values()}
    }
    rows = [
        (name, drives[position].results.name, frame, keypoint, *point)
        for name, (position, frame) in chosen.items()
        for keypoint, point in zip(KEYPOINTS, points[position][frame].round(1), strict=True)
        if not np.isnan(point).any()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _most_typical(frames: pd.DataFrame) -> tuple[int, int]:
    """The frame whose torso and head are nearest to their medians."""
    places = frames[[*TORSO_COLUMNS, *HEAD_COLUMNS]].dropna(axis="columns", how="all").dropna()
    weights = frames["weight_s"].loc[places.index]
    medians = [weighted_percentiles(places[column], weights, [50])[0] for column in places]
    return ((places - medians) ** 2).sum(axis="columns").idxmin()


def _points_mm(drive: DriveTable, frames: set[int]) -> dict[int, np.ndarray]:
    setup = drive.results.about.setup
    assert setup.vehicle_axes is not None
    table = drive.results.table(POINT_COLUMNS, frames)[list(POINT_COLUMNS)]
    points = (
        table.to_numpy(float).reshape(len(frames), -1, 3) - setup.seat_point_mm
    ) @ setup.vehicle_axes.sae_j211().T
    return dict(zip(sorted(frames), points, strict=True))

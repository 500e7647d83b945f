"""The page of an analysis: coverage, the key measurements' histograms, and overlays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from incabin.posture.analysis import FRAMES_FILE, Analysis
from incabin.posture.measurements import BELT_COLUMNS, HEAD_COLUMNS, MEASUREMENTS, TORSO_COLUMNS
from incabin.reports.figures import BLUE, INK, as_png, styled_figure
from incabin.reports.pages import write_page

TITLES = {
    "belt_shoulder_distance_mm": "Belt from the shoulder (+ outboard)",
    "shoulder_belt_score_mm": "Shoulder belt score",
} | {
    name: name.removesuffix("_mm").replace("_", ", ").capitalize() for name in (*TORSO_COLUMNS, *HEAD_COLUMNS)
}


@dataclass(frozen=True)
class Summary:
    frames: int
    statuses: dict[str, int]
    belt_states: dict[str, int]
    percentiles: dict[str, list[float]]
    """For each measurement: how many frames have it, and its 5th, 50th and 95th percentile."""
    histograms: bytes | None


def summarise(analyses: Sequence[Analysis]) -> Summary:
    columns = ["status", "belt_state", *MEASUREMENTS]
    table = pd.concat([pd.read_csv(analysis.folder / FRAMES_FILE, usecols=columns) for analysis in analyses])
    measured = {name: values for name in MEASUREMENTS if len(values := table[name].dropna())}
    return Summary(
        len(table),
        table["status"].value_counts().to_dict(),
        table["belt_state"].value_counts().to_dict(),
        {
            TITLES[name]: [len(values), *values.quantile([0.05, 0.5, 0.95])]
            for name, values in measured.items()
        },
        _histograms(measured, synthetic=any(analysis.synthetic for analysis in analyses))
        if measured
        else None,
    )


def _histograms(measured: dict[str, pd.Series], *, synthetic: bool) -> bytes:
    """Figs. 7-9, each with its median."""
    rows = [
        names
        for group in (BELT_COLUMNS, TORSO_COLUMNS, HEAD_COLUMNS)
        if (names := [n for n in group if n in measured])
    ]
    with styled_figure(9, 0.2 + 1.8 * len(rows), synthetic=synthetic) as figure:
        for row, names in enumerate(rows):
            for column, name in enumerate(names):
                axes = figure.add_subplot(len(rows), 3, 3 * row + column + 1)
                axes.hist(measured[name], bins=30, color=BLUE)
                axes.axvline(measured[name].median(), color=INK, linewidth=1, linestyle=":")
                axes.set(title=TITLES[name], xlabel="mm", ylabel=None if column else "frames")
        return as_png(figure)


def write_report(path: Path, analyses: Sequence[Analysis], failures: Sequence[str], seen_by: str) -> None:
    write_page(
        path,
        "incabin.posture",
        "analysis.html",
        synthetic=any(analysis.synthetic for analysis in analyses),
        seen_by=seen_by,
        failures=failures,
        overall=summarise(analyses) if len(analyses) > 1 else None,
        recordings=[(analysis, summarise([analysis])) for analysis in analyses],
    )

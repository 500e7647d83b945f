"""The page of a monitored drive."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from incabin.activity.events import ACCUMULATED, LONG, NO_SIGNAL, UNKNOWN
from incabin.activity.monitor import Monitor
from incabin.activity.monitor_log import ALERTS, EVENTS, STATES
from incabin.activity.source_health import BLACK, FROZEN, MISSING
from incabin.io.tables import from_text_cell
from incabin.reports.figures import GREY, INK
from incabin.reports.pages import write_page
from incabin.reports.timeline import Curve, Span, Timeline

_PALETTE = ("#2563a8", "#2f8f6b", "#8e4a9e", "#f0b429", "#17a2b8", "#a0522d", "#e377c2", "#7f9a2b")
_FIXED = {
    UNKNOWN: "#d9730d",
    LONG: "#c2362b",
    ACCUMULATED: "#7b1d17",
    NO_SIGNAL: INK,
    MISSING: GREY,
    BLACK: INK,
    FROZEN: "#7fb3d5",
}
_MOST_POINTS = 30_000


def drive_timeline(out: Path) -> Timeline:
    """From the tables that a monitor wrote."""
    states = pd.read_csv(out / STATES, usecols=["time_s", "distraction"])
    events, alerts = (
        [
            Span(from_text_cell(kind), start_s, end_s - start_s)
            for kind, start_s, end_s in pd.read_csv(
                out / name, usecols=[0, 1, 2], converters={0: str}
            ).to_numpy()
        ]
        for name in (EVENTS, ALERTS)
    )
    bands: dict[str, list[Span]] = {"Distractions": events, "Alerts": []}
    for span in alerts:
        source, _, fault = span.kind.rpartition(" ")
        bands.setdefault(source or "Alerts", []).append(span._replace(kind=fault))
    times_s, scores = states.to_numpy().T
    curves = (
        []
        if np.isnan(scores).all()
        else [Curve.of("Distraction score", times_s, scores, times_s < 0, _MOST_POINTS)]
    )
    length_s = max([times_s[-1], 1, *(span.start + span.length for span in events + alerts)])
    return Timeline(round(length_s, 2), True, bands, curves)


def colours_of(line: Timeline, classes: tuple[str, ...]) -> dict[str, str]:
    shown = {span.kind for spans in line.bands.values() for span in spans}
    colours = dict(zip(classes[1:], cycle(_PALETTE))) | _FIXED
    return {kind: colour for kind, colour in colours.items() if kind in shown}


def write_monitor_page(
    out: Path, monitor: Monitor, name: str, problems: list[str], *, synthetic: bool
) -> Path:
    line = drive_timeline(out)
    write_page(
        out / "index.html",
        "incabin.activity",
        "monitor.html",
        script="timeline.js",
        synthetic=synthetic or monitor.inputs.synthetic,
        name=name,
        problems=problems,
        line=line,
        colours=colours_of(line, monitor.inputs.classes),
        calibration=monitor.calibration,
    )
    return out / "index.html"

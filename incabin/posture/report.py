"""The pages of a study, one for all of it and one for each person, and each figure's numbers as CSV."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from incabin.io.errors import UserError
from incabin.io.tables import write_table
from incabin.posture import summaries
from incabin.posture.columns import TITLES, unit_of
from incabin.posture.episodes import OUT_OF_POSITION
from incabin.posture.gallery import EXTREMES, Picture, best_pictures
from incabin.posture.postures import postures
from incabin.posture.results import GALLERY, Results
from incabin.posture.skeleton import BONES, KEYPOINTS
from incabin.posture.summaries import ACCELERATIONS, DriveTable
from incabin.posture.timing import gaps_after
from incabin.reports.pages import write_page
from incabin.reports.timeline import Curve, Span, Timeline, spans_of

PAGE = "index.html"
TABLES = ("coverage", "episodes", "percentiles", "histograms", "belt_states", "postures", "gallery")

_COLOURS = {
    "mid_shoulder": "#7fb3d5", "worn": "#b9d3e6", "neck": "#f0b429", "off_shoulder": "#d9730d",
    "under_arm": "#c2362b", "lap_only": "#8e4a9e", "none": "#1d2733", OUT_OF_POSITION: "#2f8f6b",
    "no_occupant": "#dde2e8",
}  # fmt: skip
_CURVES = {
    name: f"{TITLES[name]}, mm"
    for name in (
        "belt_shoulder_distance_mm",
        "torso_forward_mm",
        "torso_inboard_mm",
        "head_forward_mm",
        "head_inboard_mm",
    )
} | {"acceleration_m_s2": "Acceleration, m/s²"}
_POINTS_A_CURVE, _SPANS_A_BAND = 30_000, 5_000
"""On one page, over all its recordings."""


@dataclass(frozen=True)
class Shown:
    picture: Picture
    results: Results

    @property
    def jpeg(self) -> bytes:
        return (self.results.folder / GALLERY / self.picture.file_name).read_bytes()

    @property
    def unit(self) -> str:
        return unit_of(EXTREMES[self.picture.title][0])


@dataclass(frozen=True)
class Summary:
    """Of some recordings: those of one person, or all."""

    drives: Sequence[DriveTable]
    tables: dict[str, pd.DataFrame]
    gallery: list[Shown]

    @classmethod
    def of(cls, drives: Sequence[DriveTable], show_faces: bool) -> Summary:
        frames = pd.concat([drive.frames for drive in drives], ignore_index=True)
        showable = [drive.results for drive in drives if show_faces or not drive.results.about.shows_faces]
        owners = {picture: results for results in showable for picture in results.about.gallery}
        gallery = [Shown(picture, owners[picture]) for picture in best_pictures(owners)]
        pictured = [
            (each.picture.title, each.results.name, each.picture.frame, each.picture.value)
            for each in gallery
        ]
        tables = {
            "percentiles": summaries.percentiles(frames),
            "histograms": summaries.histograms(frames),
            "belt_states": summaries.belt_states(frames),
            "postures": postures(drives),
            "gallery": pd.DataFrame(pictured, columns=["picture", "recording", "frame", "value"]),
        }
        return cls(drives, tables, gallery)


def write_report(out: Path, everything: Sequence[Results], *, show_faces: bool = False) -> list[str]:
    """From the finished recordings; the page names the others. Returns what else went wrong."""
    drives = [DriveTable.of(results) for results in everything if results.current]
    if not drives:
        raise UserError(f"{out} holds no finished analysis. Run `analyze` with it as --out.")
    if len({(drive.results.about.observer, drive.results.about.method) for drive in drives}) > 1:
        origins = ", ".join(f"{drive.results.name} ({drive.results.about.seen_by})" for drive in drives)
        raise UserError(
            f"{out} mixes results of different models or methods: {origins}. Keep them in separate folders."
        )
    if len({drive.results.about.recording for drive in drives}) < len(drives):
        raise UserError(f"{out} holds two folders of results for one recording. Remove one.")
    by_person = defaultdict(list)
    for drive in drives:
        by_person[drive.results.participant].append(drive)
    study = Summary.of(drives, show_faces)
    people = {name: Summary.of(theirs, show_faces) for name, theirs in by_person.items()}
    _write_tables(out, study, people)
    pages = {name: f"person-{number:02}-{_plain(name)}.html" for number, name in enumerate(people, 1)}
    for stale in {*out.glob("person-[0-9][0-9]*-*.html")} - {out / page for page in pages.values()}:
        stale.unlink()
    lacking = [results for results in everything if not results.current]
    for name, summary in people.items():
        _write_page(
            out / pages[name], summary, name, {}, [each for each in lacking if each.participant == name]
        )
    _write_page(out / PAGE, study, None, pages, lacking)
    return [drive.problem for drive in drives if drive.problem]


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name)[:40]


def _write_tables(out: Path, study: Summary, people: dict[str, Summary]) -> None:
    """Rows with no participant are the whole study's."""
    tables = {"coverage": summaries.coverage(study.drives), "episodes": summaries.episodes(study.drives)}
    for name in study.tables:
        parts = {person: summary.tables[name] for person, summary in ({"": study} | people).items()}
        tables[name] = pd.concat(parts, names=["participant"]).reset_index(level=0)
    for name in TABLES:
        write_table(out / f"{name}.csv", tables[name].assign(synthetic=_synthetic(study)))
    for drive in study.drives:
        write_table(drive.results.folder / "episodes.csv", drive.episodes)
        joined = drive.results.folder / "frame_acceleration.csv"
        joined.unlink(missing_ok=True)
        if drive.results.about.setup.acceleration:
            write_table(joined, drive.frames[["frame", "time_s", *ACCELERATIONS]])


def _synthetic(summary: Summary) -> bool:
    return any(drive.results.about.synthetic for drive in summary.drives)


def _write_page(
    path: Path, summary: Summary, person: str | None, pages: dict[str, str], lacking: list[Results]
) -> None:
    write_page(
        path,
        "incabin.posture",
        "analysis.html",
        script="timeline.js",
        synthetic=_synthetic(summary),
        person=person,
        pages=pages,
        lacking=lacking,
        drives=summary.drives,
        gallery=summary.gallery,
        coverage=summaries.coverage(summary.drives),
        episodes=summaries.episodes(summary.drives),
        timelines=[_timeline(drive, 1 / len(summary.drives)) for drive in summary.drives],
        colours=_COLOURS,
        titles={name: (title, unit_of(name)) for name, title in TITLES.items()},
        bones=[(KEYPOINTS[start], KEYPOINTS[end]) for start, end in BONES],
        version=version("incabin"),
        **{name: table for name, table in summary.tables.items() if name != "gallery"},
    )


def _timeline(drive: DriveTable, share_of_page: float) -> Timeline:
    frames = drive.frames
    timed = bool(frames["duration_s"].notna().all())
    times = frames["time_s" if timed else "frame"].to_numpy(float)
    lengths = frames["duration_s"].to_numpy() if timed else np.ones(len(frames))
    states = np.where(
        frames["status"] == "no_occupant", "no_occupant", frames["belt_state"].astype(object).fillna("")
    )
    episodes = [
        Span(kind, times[first], times[last] + lengths[last] - times[first])
        for kind, first, last in drive.episodes[["episode", "first_frame", "last_frame"]].itertuples(
            index=False
        )
    ]
    bands = {
        "Belt in each frame": spans_of(states, times, lengths, round(_SPANS_A_BAND * share_of_page)),
        "Belt episodes": [span for span in episodes if span.kind != OUT_OF_POSITION],
        "Out of position": [span for span in episodes if span.kind == OUT_OF_POSITION],
    }
    curves = [
        Curve.of(
            title,
            times,
            frames[name].to_numpy(),
            gaps_after(times),
            max(200, round(_POINTS_A_CURVE * share_of_page)),
        )
        for name, title in _CURVES.items()
        if frames[name].notna().any()
    ]
    return Timeline(round(times[-1] + lengths[-1], 2), timed, bands, curves)

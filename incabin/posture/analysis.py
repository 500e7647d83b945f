"""Streams one recording through an observer into `frames.csv`, keeping a few frames for the page."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from incabin.io.documents import read_versioned, write_json
from incabin.io.errors import UserError
from incabin.io.files import atomic
from incabin.io.provenance import is_synthetic
from incabin.posture.frames import Frame, Recording
from incabin.posture.measurements import COLUMNS, Row, measure
from incabin.posture.observers import LabelObserver, Look, ModelObserver
from incabin.posture.overlay import overlay_jpeg
from incabin.posture.recordings import open_recording
from incabin.posture.sighting import Sighting
from incabin.posture.study import Setup

FORMAT_VERSION = 1
FRAMES_FILE = "frames.csv"

_ABOUT_FILE = "analysis.json"
_FRAMES_A_BATCH = 4
_OVERLAYS = 6


@dataclass(frozen=True)
class Overlay:
    frame: int
    row: Row
    jpeg: bytes


@dataclass(frozen=True)
class Analysis:
    folder: Path
    setup: Setup
    synthetic: bool
    overlays: list[Overlay] = field(default_factory=list)


def analyze(
    path: Path,
    observer: ModelObserver | LabelObserver,
    setup: Setup,
    folder: Path,
    *,
    show_faces: bool = False,
) -> Analysis:
    """Write `folder/frames.csv`. It appears only once every frame has its row."""
    _require_own_folder(folder, path)
    recording = open_recording(path)
    result = Analysis(folder, setup, is_synthetic(path) or observer.synthetic)
    show_faces = show_faces or is_synthetic(path)
    rows = measured_frames(recording, observer.watch(path), setup)
    with atomic(folder / FRAMES_FILE) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for frame, sighting, row in tqdm(rows, path.name, len(recording), unit="frame", leave=False, delay=1):
            writer.writerow(_cell(name, row.get(name)) for name in COLUMNS)
            due = frame.number >= (len(result.overlays) + 0.5) * len(recording) // _OVERLAYS
            if (
                due
                and sighting
                and sighting.occupied
                and frame.colour is not None
                and len(result.overlays) < _OVERLAYS
            ):
                result.overlays.append(
                    Overlay(frame.number, row, overlay_jpeg(frame.colour, sighting, show_faces=show_faces))
                )
    about = {"recording": str(path.resolve()), "seen_by": observer.description, "synthetic": result.synthetic}
    write_json(
        folder / _ABOUT_FILE,
        {"format_version": FORMAT_VERSION, **about, "setup": setup.model_dump(mode="json")},
    )
    return result


def _require_own_folder(folder: Path, recording: Path) -> None:
    if (folder / _ABOUT_FILE).is_file():
        earlier = Path(read_versioned(folder / _ABOUT_FILE, FORMAT_VERSION)["recording"])
        if earlier != recording.resolve():
            raise UserError(
                f"{folder} holds the results of {earlier}, not of {recording}. "
                "Name another --out, or remove it."
            )


def measured_frames(
    recording: Recording, look: Look, setup: Setup
) -> Iterator[tuple[Frame, Sighting | None, Row]]:
    frames = (frame.upright(setup.rotation) for frame in recording)
    while batch := list(islice(frames, _FRAMES_A_BATCH)):
        coloured = [frame for frame in batch if frame.colour is not None]
        sightings = iter(look(coloured) if coloured else ())
        for frame in batch:
            row: Row = {"frame": frame.number, "time_s": np.nan if frame.time_s is None else frame.time_s}
            if frame.colour is None:
                yield frame, None, row | {"status": "no_color"}
            elif sighting := next(sightings):
                yield frame, sighting, row | measure(sighting, frame.depth, setup)
            else:
                yield frame, None, row | {"status": "no_label"}


def _cell(column: str, value: float | str | None) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return (
        ""
        if math.isnan(value)
        else f"{value:z.{1 if column.endswith('_mm') else 4 if column == 'time_s' else 2}f}"
    )

"""Writes a monitor's readings as they come, so that memory stays flat however long the drive is."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from incabin.activity.events import NO_SIGNAL, Event
from incabin.activity.monitor import Monitor, Reading
from incabin.activity.predictions import KEY_COLUMNS, probability_cells
from incabin.io.tables import as_text_cell
from incabin.io.video_writing import video_writer

PREDICTIONS, STATES, EVENTS, ALERTS = TABLES = "predictions.csv", "states.csv", "events.csv", "alerts.csv"
_REPEATABLE = ".partial.csv"
VIDEO = "annotated.mp4"
_TILE_HEIGHT, _CAPTION_HEIGHT = 240, 32


@contextmanager
def _table(
    path: Path, unfinished: str, header: Iterable[str]
) -> Iterator[Callable[[Iterable[object]], object]]:
    """A live drive cannot be repeated, so after a crash the rows so far stay, under a name that says so."""
    partial = path.with_suffix(unfinished)
    with partial.open("w", newline="", encoding="utf-8", buffering=1) as file:
        writer = csv.writer(file)
        writer.writerow(header)
        yield writer.writerow
    partial.replace(path)


def discard_log(out: Path) -> None:
    for file in (out / VIDEO, *(out / name for name in TABLES)):
        file.unlink(missing_ok=True)
        file.with_suffix(_REPEATABLE).unlink(missing_ok=True)


def write_log(
    monitor: Monitor,
    readings: Iterable[Reading],
    out: Path,
    names: tuple[str, str],
    first_frame: int,
    *,
    video: bool,
    live: bool,
) -> None:
    """`names` are the subject and the recording."""
    with ExitStack() as stack:
        prediction, state, event, alert = (
            stack.enter_context(_table(out / name, ".live.csv" if live else _REPEATABLE, header))
            for name, header in (
                (PREDICTIONS, [*KEY_COLUMNS, *(f"p_{name}" for name in monitor.inputs.classes)]),
                (STATES, ["frame", "time_s", "state", "distraction", "degraded", "alerts"]),
                (EVENTS, ["activity", "start_s", "end_s", "peak"]),
                (ALERTS, ["alert", "start_s", "end_s"]),
            )
        )
        film = stack.enter_context(video_writer(out / VIDEO)) if video else None
        since_s: dict[str, float] = {}

        def note(ended: Event | None, on: list[str], time_s: float) -> None:
            if ended:
                event(
                    [
                        as_text_cell(ended.activity),
                        *(f"{x:.3f}" for x in (ended.start_s, ended.end_s, ended.peak)),
                    ]
                )
            for name in [name for name in since_s if name not in on]:
                alert([as_text_cell(name), f"{since_s.pop(name):.3f}", f"{time_s:.3f}"])
            since_s.update({name: time_s for name in on if name not in since_s})

        for reading in readings:
            frame = first_frame + reading.frame
            prediction([*map(as_text_cell, names), frame, *probability_cells(reading.probabilities)])
            if reading.blind_since_s:
                note(reading.ended, [NO_SIGNAL], reading.blind_since_s)
            if reading.decided:
                faults = [f"{source} {fault}" for source, fault in reading.degraded.items()]
                score = "" if reading.state == NO_SIGNAL else f"{reading.distraction:.4f}"
                cells = reading.state, score, "; ".join(faults), " ".join(reading.alerts)
                state([frame, f"{reading.time_s:.3f}", *map(as_text_cell, cells)])
                ended = None if reading.blind_since_s else reading.ended
                note(ended, [*reading.alerts, *faults, *[NO_SIGNAL] * (not score)], reading.time_s)
            if film:
                film(_annotated(monitor, reading), reading.time_s)
        note(monitor.finish(), [], monitor.end_s)


def _annotated(monitor: Monitor, reading: Reading) -> np.ndarray:
    clip, tiles = monitor.inputs.clip, []
    size = 2 * round(_TILE_HEIGHT * clip.width / clip.height / 2), _TILE_HEIGHT
    for name, source in monitor.sources.items():
        planes = monitor.pictures.get(name, np.zeros((1, 1, 1)))
        levels = (
            planes.transpose(1, 2, 0) * np.ones(3, np.float32) * 255 / max(source.mean + 3 * source.std, 1)
        )
        tiles.append(cv2.resize(levels.clip(0, 255).astype(np.uint8), size))
        _write_on(tiles[-1], f"{name} {reading.degraded.get(name, '')}", name in reading.degraded)
    caption = np.zeros((_CAPTION_HEIGHT, len(tiles) * size[0], 3), np.uint8)
    _write_on(caption, " ".join([reading.state, *reading.alerts]), reading.state != monitor.inputs.classes[0])
    return np.vstack([np.hstack(tiles), caption])


def _write_on(picture: np.ndarray, text: str, alarming: bool) -> None:
    colour = (255, 150, 30) if alarming else (255, 255, 255)
    cv2.putText(picture, text, (6, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)

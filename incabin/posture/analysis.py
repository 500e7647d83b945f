"""Streams one recording through an observer into `frames.csv`, in parts that outlast an interruption."""

import math
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from incabin.io.documents import read_json, write_json
from incabin.io.errors import UserError
from incabin.io.files import atomic, exclusive, fingerprint, write_bytes
from incabin.io.provenance import is_synthetic
from incabin.io.video_writing import join_videos, video_writer
from incabin.posture.columns import COLUMNS, Row
from incabin.posture.episodes import UNTIMED_FRAME_S
from incabin.posture.frames import Frame
from incabin.posture.gallery import Gallery, Picture, Seen, best_pictures
from incabin.posture.measurements import measure
from incabin.posture.observers import Look, Observer
from incabin.posture.overlay import overlay, overlay_jpeg
from incabin.posture.paper_method import measure_as_the_paper
from incabin.posture.point_cloud import write_ply
from incabin.posture.recordings import Drive
from incabin.posture.results import FRAMES_FILE, GALLERY, VIDEO_FILE, About, Method, Results
from incabin.posture.sighting import Sighting

FRAMES_A_PART = 250
_FRAMES_A_BATCH = 4
_PICTURES_FILE = "pictures.json"

_FORMATS = [f"z.{1 if name.endswith(('_mm', '_deg')) else 4 if name == 'time_s' else 2}f" for name in COLUMNS]


@dataclass(frozen=True)
class Analyser:
    observer: Observer
    method: Method = "surface"
    show_faces: bool = False
    video: bool = False

    def analyze(self, drive: Drive, folder: Path) -> Results:
        """Do what is not done yet. `frames.csv` appears only once every frame has its row."""
        with exclusive(folder):
            results = self._begun(drive, folder)
            if not results.about.finished:
                try:
                    self._complete(drive, results)
                except UserError as error:
                    results.about.failure = str(error)
                    results.write_unless_finished()
                    raise
            shutil.rmtree(folder / ".parts", ignore_errors=True)
            return results

    def _begun(self, drive: Drive, folder: Path) -> Results:
        about = About(
            recording=drive.path.resolve(),
            seen_by=self.observer.description,
            observer=self.observer.identity,
            method=self.method,
            settings=fingerprint(drive.setup.of_measuring(), self.show_faces, _size_on_disk(drive.path)),
            setup=drive.setup,
            synthetic=is_synthetic(drive.path) or self.observer.synthetic,
        )
        if earlier := Results.read(folder):
            if earlier.about.recording != about.recording:
                raise UserError(
                    f"{folder} holds the results of {earlier.about.recording}, not of {drive.path}. "
                    "Name another --out, or remove it."
                )
            same = _identity(earlier.about) == _identity(about)
            whole = (folder / FRAMES_FILE).is_file() and (not self.video or (folder / VIDEO_FILE).is_file())
            if earlier.about.finished and same and whole:
                about.finished, about.gallery = True, earlier.about.gallery
                Results(folder, about).write()
        results = Results(folder, about)
        results.write_unless_finished()
        return results

    def _complete(self, drive: Drive, results: Results) -> None:
        count = len(drive.recording)
        work = results.folder / ".parts" / fingerprint(_identity(results.about), self.video)
        parts = {start: work / f"{start:09}" for start in range(0, count, FRAMES_A_PART)}
        first = next((start for start, part in parts.items() if not part.exists()), count)
        with (
            closing(drive.frames(range(first, count))) as frames,
            tqdm(frames, drive.name, count, initial=first, unit="frame", leave=False, delay=1) as progress,
        ):
            stream = iter(progress)
            for part in (part for start, part in parts.items() if start >= first):
                # Each part starts a new track, so that a resumed analysis equals an unbroken one.
                look = self.observer.watch(drive.path, tracked=self.method != "paper")
                with atomic(part) as draft:
                    self._write_part(self._measured(islice(stream, FRAMES_A_PART), look, drive), draft)
            next(stream, None)  # A recording may have more to say once it has ended.
        _merge(list(parts.values()), results, video=self.video)

    def _measured(self, frames: Iterator[Frame], look: Look, drive: Drive) -> Iterator[Seen]:
        measure_frame = measure_as_the_paper if self.method == "paper" else measure
        while batch := list(islice(frames, _FRAMES_A_BATCH)):
            coloured = [frame for frame in batch if frame.colour is not None]
            sightings = iter(look(coloured) if coloured else ())
            for frame in batch:
                row: Row = {
                    "frame": frame.number,
                    "time_s": math.nan if frame.time_s is None else frame.time_s,
                }
                if frame.colour is None:
                    yield Seen(frame, None, row | {"status": "no_color"})
                elif sighting := next(sightings):
                    row |= measure_frame(sighting, frame.depth, drive.setup)
                    yield Seen(frame, sighting._replace(occupied=row["status"] != "no_occupant"), row)
                else:
                    yield Seen(frame, None, row | {"status": "no_label"})

    def _write_part(self, stream: Iterator[Seen], part: Path) -> None:
        part.mkdir()
        gallery = Gallery()
        with ExitStack() as stack:
            file = stack.enter_context((part / FRAMES_FILE).open("w", newline="", encoding="utf-8"))
            film = stack.enter_context(video_writer(part / VIDEO_FILE)) if self.video else None
            for seen in stream:
                frame, sighting, row = seen
                file.write(",".join(map(_cell, map(row.get, COLUMNS), _FORMATS)) + "\n")
                gallery.add(seen)
                if film and frame.colour is not None:
                    picture = overlay(
                        frame.colour, sighting or Sighting.blank(occupied=False), show_faces=self.show_faces
                    )
                    film(picture, frame.number * UNTIMED_FRAME_S if frame.time_s is None else frame.time_s)
        for name, (frame, sighting, _) in {
            shown.file_name: seen for shown, seen in gallery.best.values()
        }.items():
            assert sighting is not None
            assert frame.colour is not None
            (part / name).write_bytes(overlay_jpeg(frame.colour, sighting, show_faces=self.show_faces))
        write_json(part / _PICTURES_FILE, [asdict(picture) for picture, _ in gallery.best.values()])

    def write_point_clouds(self, drive: Drive, numbers: Sequence[int], folder: Path) -> None:
        look, lacking = self.observer.watch(drive.path, tracked=False), set(numbers)
        for frame in drive.frames(set(numbers)):
            if frame.colour is not None and frame.depth is not None:
                sighting = look([frame])[0] or Sighting.blank(occupied=False)
                path = folder / f"frame_{frame.number:06}.ply"
                write_ply(path, frame.colour, frame.depth, sighting, show_faces=self.show_faces)
                lacking.remove(frame.number)
        if lacking:
            raise UserError(
                f"{drive.path} has no frame {min(lacking)} with colour and depth. Name another with --ply."
            )


def _identity(about: About) -> tuple[str, ...]:
    return about.observer, about.method, about.settings


def _size_on_disk(path: Path) -> int:
    """It changes when a recording is replaced or mended, and not when it is copied."""
    if not path.is_dir():
        return path.stat().st_size if path.exists() else 0
    folders = [folder for folder in (path / "color", path / "depth") if folder.is_dir()]
    sizes = (
        entry.stat().st_size for folder in folders for entry in os.scandir(folder) if entry.name[0] != "."
    )
    return sum(sizes) + sum(sum(file.read_bytes()) for file in path.glob("intrinsic.json"))


def _cell(value: float | str | None, style: str) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else format(value, style)
    return "" if value is None else str(value)


def _merge(parts: list[Path], results: Results, *, video: bool) -> None:
    folder = results.folder
    results.write()
    places = {Picture(**picture): part for part in parts for picture in read_json(part / _PICTURES_FILE)}
    results.about.gallery = best_pictures(places)
    shutil.rmtree(folder / GALLERY, ignore_errors=True)
    for picture in results.about.gallery:
        write_bytes(folder / GALLERY / picture.file_name, (places[picture] / picture.file_name).read_bytes())
    (folder / VIDEO_FILE).unlink(missing_ok=True)
    if video:
        join_videos([part / VIDEO_FILE for part in parts], folder / VIDEO_FILE)
    with atomic(folder / FRAMES_FILE) as draft, draft.open("wb") as file:
        file.write(",".join(COLUMNS).encode() + b"\n")
        file.writelines((part / FRAMES_FILE).read_bytes() for part in parts)
    results.about.finished = True
    results.write()

"""Streams one recording through an observer into `frames.csv`, in parts that outlast an interruption."""

import logging
import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from incabin.io.documents import read_json, write_json
from incabin.io.errors import UserError, is_full_disk
from incabin.io.files import atomic, exclusive, fingerprint, write_bytes
from incabin.io.parallel import prefetched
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
from incabin.posture.skeleton import KEYPOINTS
from incabin.posture.study import Setup

log = logging.getLogger(__name__)

FRAMES_A_PART = 250
_FRAMES_A_BATCH = 25
_PARTS, _PICTURES_FILE = ".parts", "pictures.json"

_FORMATS = [f"z.{1 if name.endswith(('_mm', '_deg')) else 4 if name == 'time_s' else 2}f" for name in COLUMNS]


@dataclass(frozen=True)
class Analyser:
    observer: Observer
    method: Method = "surface"
    show_faces: bool = False
    video: bool = False

    def analyze(self, drive: Drive, folder: Path) -> Results:
        """Do what is not done yet. A failure is recorded; `frames.csv` appears only once it is whole."""
        with exclusive(folder):
            results = Results(folder, self.about(drive))
            earlier = Results.read(folder)
            # What is finished keeps its files and its record until its successor is whole.
            record = earlier if earlier and earlier.about.finished else results
            record.about.superseded = _identity(record.about) != _identity(results.about)
            record.about.failure = None
            if not record.about.superseded:
                record.about.setup, record.about.recording = drive.setup, results.about.recording
            record.write()
            whole = (folder / FRAMES_FILE).is_file() and (not self.video or (folder / VIDEO_FILE).is_file())
            if record.current and whole:
                shutil.rmtree(folder / _PARTS, ignore_errors=True)  # Another command's may show faces.
                return record
            try:
                self._complete(drive, results)
            except (UserError, OSError, np.linalg.LinAlgError) as error:
                if is_full_disk(error):
                    raise
                record.about.failure = (
                    str(error) if isinstance(error, UserError) else f"{drive.path}: {error}"
                )
                record.write()
                return record
            shutil.rmtree(folder / _PARTS)
            return results

    def about(self, drive: Drive) -> About:
        return About(
            recording=drive.path.resolve(),
            seen_by=self.observer.description,
            observer=self.observer.identity,
            method=self.method,
            settings=fingerprint(drive.setup.of_measuring(), self.show_faces, drive.stamp()),
            setup=drive.setup,
            synthetic=is_synthetic(drive.path) or self.observer.synthetic,
            shows_faces=self.show_faces,
        )

    def _complete(self, drive: Drive, results: Results) -> None:
        count = len(drive.recording)
        work = results.folder / _PARTS / fingerprint(_identity(results.about), self.video)
        parts = {start: work / f"{start:09}" for start in range(0, count, FRAMES_A_PART)}
        first = next((start for start, part in parts.items() if not part.exists()), count)
        with (
            closing(drive.frames(range(first, count))) as unread,
            # Skipping to the first frame can take minutes, and only this thread hears Ctrl-C.
            closing(prefetched(chain([*islice(unread, 1)], unread), 1, _FRAMES_A_BATCH)) as frames,
            tqdm(frames, drive.name, count, initial=first, unit="frame", leave=False, delay=1) as progress,
        ):
            stream = iter(progress)
            for start in range(first, count, FRAMES_A_PART):
                # Each part starts a new track, so that a resumed analysis equals an unbroken one.
                look = self.observer.watch(drive.path, tracked=self.method != "paper")
                # The last part reads on to the end, where a recording may still turn out unsound.
                its_frames = islice(stream, FRAMES_A_PART if start + FRAMES_A_PART < count else None)
                with (
                    atomic(parts[start]) as draft,
                    closing(
                        prefetched(_looked_at(its_frames, look), ahead=2, chunk=_FRAMES_A_BATCH)
                    ) as sighted,
                ):
                    self._write_part((self._measured(*each, drive.setup) for each in sighted), draft)
        _merge(list(parts.values()), results, video=self.video)

    def _measured(self, frame: Frame, sighting: Sighting | None, setup: Setup) -> Seen:
        row: Row = {"frame": frame.number, "time_s": math.nan if frame.time_s is None else frame.time_s}
        if sighting is None:
            return Seen(frame, None, row | {"status": "no_color" if frame.colour is None else "no_label"})
        row |= (measure_as_the_paper if self.method == "paper" else measure)(sighting, frame.depth, setup)
        # What is drawn, and what is left sharp, follows the keypoints that measuring has accepted.
        accepted = ~np.isnan([row.get(f"{name}_u", math.nan) for name in KEYPOINTS])
        return Seen(frame, sighting._replace(occupied=row["status"] != "no_occupant", found=accepted), row)

    def _write_part(self, stream: Iterator[Seen], part: Path) -> None:
        part.mkdir()
        gallery = Gallery()
        with ExitStack() as stack:
            file = stack.enter_context((part / FRAMES_FILE).open("w", newline="", encoding="utf-8"))
            film = stack.enter_context(video_writer(part / VIDEO_FILE)) if self.video else None
            for seen in stream:
                frame, sighting, row = seen
                file.write(",".join(map(_cell, map(row.get, COLUMNS), _FORMATS, strict=True)) + "\n")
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

    def write_point_clouds(self, drive: Drive, numbers: Sequence[int], folder: Path) -> list[str]:
        """A message if any frame cannot have one."""
        look, lacking = self.observer.watch(drive.path, tracked=False), set(numbers)
        for frame in drive.frames(set(numbers)):
            if frame.colour is not None and frame.depth is not None:
                sighting = self._measured(frame, look([frame])[0], drive.setup).sighting
                path = folder / f"frame_{frame.number:06}{'_with_faces' * self.show_faces}.ply"
                write_ply(
                    path,
                    frame.colour,
                    frame.depth,
                    sighting or Sighting.blank(occupied=False),
                    show_faces=self.show_faces,
                )
                lacking.remove(frame.number)
        failures = [
            f"{drive.path} has no frame {n} with colour and depth. Name another with --ply." for n in lacking
        ]
        for failure in failures:
            log.error("Error: %s", failure)
        return failures


def _looked_at(frames: Iterator[Frame], look: Look) -> Iterator[tuple[Frame, Sighting | None]]:
    while batch := list(islice(frames, _FRAMES_A_BATCH)):
        coloured = [frame for frame in batch if frame.colour is not None]
        sightings = iter(look(coloured) if coloured else ())
        yield from ((frame, None if frame.colour is None else next(sightings)) for frame in batch)


def _identity(about: About) -> tuple[str, ...]:
    return about.observer, about.method, about.settings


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

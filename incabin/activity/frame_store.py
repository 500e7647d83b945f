"""Frames decoded and resized once, into memory-mapped arrays that are rebuilt when their input changes.

A recording's timeline is every frame number that any of its sources has. Each source's array has a row
for each kept frame of that timeline, so a frame that one source lacks can never shift it against the others.
"""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from incabin.activity.layout import Recording, numbered_frames
from incabin.activity.sources import conform
from incabin.activity.spec import ClipShape, Source
from incabin.io.errors import UserError, some
from incabin.io.files import array_file, atomic, exclusive, fingerprint
from incabin.io.images import read_image
from incabin.io.parallel import parallel_map
from incabin.io.video import Video

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Track:
    """One source of one recording."""

    pixels: Path  # a .npy of (row, channel, height, width)
    fingerprint: str
    present: np.ndarray  # (row,): elsewhere the row repeats the one before it
    mean: float
    mean_square: float
    unreadable: list[str]


@dataclass(frozen=True)
class StoredRecording:
    recording: Recording
    timeline: np.ndarray
    kept: np.ndarray  # (row,): the frame number of each row
    tracks: dict[str, Track]


@dataclass(frozen=True)
class _Job:
    origin: Path
    source: Source
    kept: np.ndarray
    fingerprint: str
    pixels: Path

    @property
    def index(self) -> Path:
        return self.pixels.with_suffix(".npz")


class FrameStore:
    def __init__(self, folder: Path, clip: ClipShape, sources: Sequence[Source]) -> None:
        self.folder, self.clip, self.sources = folder, clip, sources

    def load(self, recordings: list[Recording]) -> list[StoredRecording]:
        """Open the recordings, first storing whichever are new or changed."""
        plans = parallel_map(self._plan, recordings, "Checking frames")
        jobs = [job for _, recording_jobs in plans for job in recording_jobs]
        if not all(map(_finished_track, jobs)):
            with exclusive(self.folder, wait=True):
                pending = [job for job in jobs if not _finished_track(job)]
                self._require_space(pending)
                parallel_map(self._build, pending, "Storing frames")
        stored = [
            StoredRecording(
                recording,
                timeline,
                timeline[:: self.clip.frame_step],
                {job.source.name: track for job in recording_jobs if (track := _finished_track(job))},
            )
            for recording, (timeline, recording_jobs) in zip(recordings, plans, strict=True)
        ]
        self._report_gaps(stored)
        return stored

    def _plan(self, recording: Recording) -> tuple[np.ndarray, list[_Job]]:
        origins = {
            source: recording.sources[source.name]
            for source in self.sources
            if source.name in recording.sources
        }
        videos = {path: Video(path) for path in origins.values() if path.is_file()}
        rates = [video.frame_rate for video in videos.values()]
        if rates and max(rates) > 1.001 * min(rates):
            raise UserError(
                f"The videos in {recording.folder} differ in frame rate ({some(rates)}). Convert them to one."
            )
        numbers, stamps = [], {}
        for path in origins.values():
            names = {} if path in videos else numbered_frames(path)
            numbers.append(np.arange(videos[path].frame_count) if path in videos else np.fromiter(names, int))
            files = [str(path)] if path in videos else [f"{path}/{names[number]}" for number in sorted(names)]
            stamps[path] = fingerprint(*map(_stamp, files))
        timeline = np.unique(np.concatenate(numbers)).astype(np.int32)
        kept = timeline[:: self.clip.frame_step]
        jobs = []
        for source, path in origins.items():
            name = fingerprint(str(path), self._shape(source), source.bits, self.clip.frame_step)
            content = fingerprint(FORMAT_VERSION, name, stamps[path], kept.tobytes())
            jobs.append(_Job(path, source, kept, content, self.folder / f"{name}.npy"))
        return timeline, jobs

    def _shape(self, source: Source) -> tuple[int, int, int]:
        return source.channels, self.clip.height, self.clip.width

    def _require_space(self, jobs: list[_Job]) -> None:
        needed = sum(
            len(job.kept) * int(np.prod(self._shape(job.source))) * job.source.bits // 8 for job in jobs
        )
        replaced = sum(job.pixels.stat().st_size for job in jobs if job.pixels.exists())
        require_space(self.folder, max(0, needed - replaced))

    def _build(self, job: _Job) -> None:
        job.index.unlink(missing_ok=True)
        present, unreadable = np.zeros(len(job.kept), bool), list[str]()
        frame = np.zeros(self._shape(job.source), f"<u{job.source.bits // 8}")
        moments = np.zeros(2)
        with array_file(job.pixels, (len(present), *frame.shape), frame.dtype) as file:
            for row, image in enumerate(_images(job, unreadable)):
                if image is not None:
                    frame, present[row] = conform(image, job.source, self.clip, job.origin), True
                    flat = frame.reshape(-1, self.clip.width)
                    moments += cv2.sumElems(flat)[0], cv2.norm(flat, cv2.NORM_L2SQR)
                file.write(frame)
        mean, mean_square = moments / max(1, int(present.sum()) * frame.size)
        # The index is written last: it is what says that the pixels are whole.
        with atomic(job.index) as draft:
            np.savez(
                draft,
                format_version=FORMAT_VERSION,
                fingerprint=job.fingerprint,
                size=job.pixels.stat().st_size,
                present=present,
                mean=mean,
                mean_square=mean_square,
                unreadable=np.array(unreadable, str),
            )

    def _report_gaps(self, stored: list[StoredRecording]) -> None:
        gaps = []
        for entry in stored:
            for source in self.sources:
                track = entry.tracks.get(source.name)
                missing = entry.kept if track is None else entry.kept[~track.present]
                if len(missing):
                    which = "all" if len(missing) == len(entry.kept) else some(missing, most=3)
                    gaps.append(f"{entry.recording.subject}/{entry.recording.name}/{source.name} ({which})")
                for message in track.unreadable if track else []:
                    log.warning("Treated as a missing frame: %s", message)
        if gaps:
            log.warning("Frames are missing from %s. The other sources stay in step.", some(gaps, most=20))


def require_space(store: Path, needed: int) -> None:
    free = shutil.disk_usage(store).free
    summary = f"The store {store} needs {needed / 1e9:.2f} GB more, and {free / 1e9:.1f} GB are free."
    if needed > free:
        raise UserError(f"{summary} Make room, or name another disk with --data.store.")
    log.info(summary)


def _stamp(file: str) -> tuple[str, int, int]:
    try:
        status = os.stat(file)  # noqa: PTH116 - DAD has 8.5 million files, and Path doubles the cost.
    except FileNotFoundError:
        return file, 0, 0
    return file, status.st_size, status.st_mtime_ns


def _finished_track(job: _Job) -> Track | None:
    if not (job.index.exists() and job.pixels.exists()):
        return None
    with np.load(job.index) as index:
        if index["fingerprint"] != job.fingerprint or index["size"] != job.pixels.stat().st_size:
            return None
        moments = float(index["mean"]), float(index["mean_square"])
        return Track(job.pixels, job.fingerprint, index["present"], *moments, index["unreadable"].tolist())


def _images(job: _Job, unreadable: list[str]) -> Iterator[np.ndarray | None]:
    """The source's image for each kept frame, or None where it has none."""
    if job.origin.is_file():
        wanted = set(job.kept.tolist())
        decoded = ((n, image) for n, (_, image) in enumerate(Video(job.origin).frames()) if n in wanted)
        for _ in job.kept:
            yield next(decoded, (None, None))[1]
        return
    names = numbered_frames(job.origin)
    for number in job.kept.tolist():
        try:
            yield read_image(job.origin / names[number]) if number in names else None
        except UserError as error:
            unreadable.append(str(error))
            yield None

"""Frames decoded and resized once, into memory-mapped arrays that are rebuilt when their input changes.

A recording's timeline is every frame number that any of its sources has. Each source's array has a row
for each kept frame of that timeline, so a frame that one source lacks can never shift it against the others.
"""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from incabin.activity.layout import Recording
from incabin.activity.listing import Listing, list_frames
from incabin.activity.pace import are_one_rate
from incabin.activity.sources import conform
from incabin.activity.spec import ClipShape, Source
from incabin.io.errors import UserError, some
from incabin.io.files import array_file, atomic, exclusive, fingerprint
from incabin.io.parallel import parallel_map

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
    frame_rate: float | None  # known only for videos


@dataclass(frozen=True)
class _Job:
    listing: Listing
    source: Source
    kept: np.ndarray
    fingerprint: str
    pixels: Path


@dataclass(frozen=True)
class _Plan:
    timeline: np.ndarray
    jobs: list[_Job]
    frame_rate: float | None
    damaged: list[str]


class FrameStore:
    def __init__(self, folder: Path, clip: ClipShape, sources: Sequence[Source]) -> None:
        self.folder, self.clip, self.sources = folder, clip, sources

    def load(self, recordings: list[Recording]) -> list[StoredRecording]:
        """Open the recordings, first storing whichever are new or changed."""
        plans = parallel_map(self._plan, recordings, "Checking frames")
        if damaged := [message for plan in plans for message in plan.damaged]:
            raise UserError("\n".join(damaged))
        jobs = [job for plan in plans for job in plan.jobs]
        if not all(map(_finished_track, jobs)):
            with exclusive(self.folder, wait=True):
                pending = [job for job in jobs if not _finished_track(job)]
                self._require_space(pending)
                parallel_map(self._build, pending, "Storing frames")
        stored = [
            StoredRecording(
                recording,
                plan.timeline,
                plan.timeline[:: self.clip.frame_step],
                {job.source.name: track for job in plan.jobs if (track := _finished_track(job))},
                plan.frame_rate,
            )
            for recording, plan in zip(recordings, plans, strict=True)
        ]
        self._report_gaps(stored)
        return stored

    def _plan(self, recording: Recording) -> _Plan:
        listings, damaged = {}, []
        for source in self.sources:
            try:
                if source.name in recording.sources:
                    listings[source] = list_frames(recording, source.name)
            except UserError as error:
                damaged.append(str(error))
        rates = [listing.frame_rate for listing in listings.values() if listing.frame_rate]
        if not are_one_rate(rates):
            damaged.append(
                f"The videos in {recording.folder} differ in frame rate ({some(rates)}). Convert them to one."
            )
        timeline = np.unique(
            np.concatenate([[], *(listing.numbers for listing in listings.values())])
        ).astype(np.int32)
        jobs = []
        for source, listing in listings.items():
            # A source's gaps depend on which other sources there are, so each set of gaps has its own file.
            gaps = np.setdiff1d(timeline, listing.numbers).tobytes()
            name = fingerprint(
                str(listing.origin), self._shape(source), source.bits, self.clip.frame_step, gaps
            )
            content = fingerprint(FORMAT_VERSION, name, listing.stamp)
            jobs.append(
                _Job(listing, source, timeline[:: self.clip.frame_step], content, self.folder / f"{name}.npy")
            )
        return _Plan(timeline, jobs, rates[0] if rates else None, damaged)

    def _shape(self, source: Source) -> tuple[int, int, int]:
        return source.channels, self.clip.height, self.clip.width

    def _require_space(self, jobs: list[_Job]) -> None:
        needed = sum(
            len(job.kept) * int(np.prod(self._shape(job.source))) * job.source.bits // 8 for job in jobs
        )
        replaced = sum(job.pixels.stat().st_size for job in jobs if job.pixels.exists())
        require_space(self.folder, max(0, needed - replaced))

    def _build(self, job: _Job) -> None:
        _index_of(job.pixels).unlink(missing_ok=True)
        present, unreadable = np.zeros(len(job.kept), bool), list[str]()
        frame = np.zeros(self._shape(job.source), f"<u{job.source.bits // 8}")
        moments = np.zeros(2)
        with array_file(job.pixels, (len(present), *frame.shape), frame.dtype) as file:
            for row, image in enumerate(job.listing.images(job.kept.tolist(), unreadable)):
                if image is not None:
                    frame, present[row] = conform(image, job.source, self.clip, job.listing.origin), True
                    flat = frame.reshape(-1, self.clip.width)
                    moments += cv2.sumElems(flat)[0], cv2.norm(flat, cv2.NORM_L2SQR)
                file.write(frame.data)
        mean, mean_square = moments / max(1, int(present.sum()) * frame.size)
        # The index is written last: it is what says that the pixels are whole.
        with atomic(_index_of(job.pixels)) as draft:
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


def read_track(pixels: Path) -> Track | None:
    """None unless it is whole."""
    if not (pixels.exists() and _index_of(pixels).exists()):
        return None
    with np.load(_index_of(pixels)) as index:
        if index["size"] != pixels.stat().st_size:
            return None
        moments = float(index["mean"]), float(index["mean_square"])
        return Track(
            pixels, str(index["fingerprint"]), index["present"], *moments, index["unreadable"].tolist()
        )


def _finished_track(job: _Job) -> Track | None:
    track = read_track(job.pixels)
    return track if track and track.fingerprint == job.fingerprint else None


def _index_of(pixels: Path) -> Path:
    return pixels.with_suffix(".npz")

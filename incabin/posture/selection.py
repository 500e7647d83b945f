"""Chooses the frames to label, and writes them as RGB-D folders."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel
from tqdm import tqdm

from incabin.io.documents import read_versioned, validated, write_json
from incabin.io.errors import UserError
from incabin.io.files import exclusive, fingerprint, visible_names
from incabin.io.provenance import is_synthetic, mark_synthetic
from incabin.posture.clustering import Clustering, thumbnail
from incabin.posture.doubt import Doubt
from incabin.posture.observers import ModelObserver
from incabin.posture.recordings import Drive
from incabin.posture.rgbd_folder import colour_file, write_frame
from incabin.posture.splits import (
    SELECTION_FILE,
    STUDY_FILE,
    TEST,
    TRAIN,
    VALIDATION,
    held_out,
    selected_stem,
)
from incabin.posture.study import Study, write_study

FORMAT_VERSION = 1
MOST_CANDIDATES = 12_000
"""Of a person with more frames than this, an even spread is considered, so that memory stays flat."""

Picks = dict[str, dict[int, str]]
"""Recording → frame → split."""


class _Record(BaseModel):
    """What a selection's folder remembers, so that a later round adds to it."""

    split: str = "people"
    recordings: dict[str, str] = {}
    rotations: dict[str, int] = {}
    people: dict[str, str] = {}
    rounds: dict[str, Picks] = {}


class Considered(NamedTuple):
    frames: int
    clustering: Clustering


@dataclass(frozen=True)
class Selection:
    picks: Picks
    people: dict[str, Considered]

    def count(self, split: str) -> int:
        return sum(list(frames.values()).count(split) for frames in self.picks.values())


@dataclass(frozen=True)
class Selector:
    """The defaults are the paper's, but for `split`: it puts each person into both parts."""

    clusters: int = 30
    test_every: int = 500
    validation_share: float = 0.2
    split: Literal["people", "frames"] = "people"
    seed: int = 0
    with_tests: bool = True

    def select(self, drives: Sequence[Drive], out: Path, observer: ModelObserver | None = None) -> Selection:
        """With an observer, each cluster gives the frame that it doubts most; otherwise a random one."""
        with exclusive(out):
            record = _read_record(out, drives)
            record.split = self.split
            this_round = fingerprint(
                self, [(drive.name, drive.setup.rotation) for drive in drives], observer and observer.identity
            )
            earlier = [picks for name, picks in record.rounds.items() if name != this_round]
            taken = {(name, frame) for picks in earlier for name, frames in picks.items() for frame in frames}
            people = defaultdict(list)
            for drive in drives:
                people[drive.participant].append(drive)
            newcomers = [person for person in people if person not in record.people]
            if self.split == "people" and len(people.keys() | record.people.keys()) > 1:
                validating = held_out(newcomers, self.validation_share) if newcomers else set()
                record.people |= {
                    person: VALIDATION if person in validating else TRAIN for person in newcomers
                }
            selection = Selection({drive.name: self._tests(drive, taken) for drive in drives}, {})
            for person, theirs in people.items():
                chosen, selection.people[person] = self._choose(theirs, taken, observer)
                rng = np.random.default_rng(self.seed)
                by_frame = held_out(rng.permutation(len(chosen)).tolist(), self.validation_share)
                for position, (name, frame) in enumerate(chosen):
                    by_chance = VALIDATION if position in by_frame else TRAIN
                    selection.picks[name][frame] = record.people.get(person, by_chance)
            # A round that was interrupted keeps its first choice, whatever was added since.
            selection.picks.update(record.rounds.setdefault(this_round, selection.picks))
            write_json(out / SELECTION_FILE, {"format_version": FORMAT_VERSION} | record.model_dump())
            _write(drives, selection.picks, out)
        return selection

    def _tests(self, drive: Drive, taken: set[tuple[str, int]]) -> dict[int, str]:
        frames = range(0, len(drive.recording) * self.with_tests, self.test_every)
        return {frame: TEST for frame in frames if (drive.name, frame) not in taken}

    def _choose(
        self, drives: list[Drive], taken: set[tuple[str, int]], observer: ModelObserver | None
    ) -> tuple[list[tuple[str, int]], Considered]:
        total = sum(len(drive.recording) for drive in drives)
        step = math.ceil(total / MOST_CANDIDATES)
        candidates, thumbnails, doubts = [], [], []
        for drive in drives:
            numbers = range(min(1, step - 1), len(drive.recording), step)
            wanted = {n for n in numbers if n % self.test_every and (drive.name, n) not in taken}
            doubt = Doubt(observer.watch(drive.path)) if observer else None
            for frame in tqdm(
                drive.frames(wanted), drive.name, len(wanted), unit="frame", leave=False, delay=1
            ):
                if frame.colour is not None:
                    candidates.append((drive.name, frame.number))
                    thumbnails.append(thumbnail(frame.colour))
                    if doubt:
                        doubt.add(frame)
            doubts += doubt.of_each_frame() if doubt else []
        if not candidates:
            raise UserError(f"{drives[0].path} has no frame left to choose from. Leave it out.")
        clustering = Clustering.of(np.stack(thumbnails), self.clusters, self.seed)
        priorities = (
            np.array(doubts) if observer else np.random.default_rng(self.seed).random(len(candidates))
        )
        return [candidates[index] for index in clustering.picks(priorities)], Considered(total, clustering)


def _read_record(out: Path, drives: Sequence[Drive]) -> _Record:
    file = out / SELECTION_FILE
    if not file.is_file() and visible_names(out):
        raise UserError(f"{out} holds other files. Name a new folder, or one that `select` wrote.")
    record = validated(read_versioned(file, FORMAT_VERSION), _Record, file) if file.is_file() else _Record()
    for drive in drives:
        if (known := record.recordings.setdefault(drive.name, str(drive.path.resolve()))) != str(
            drive.path.resolve()
        ):
            raise UserError(f"{out} holds frames of another {drive.name}, {known}. Rename this one.")
        if record.rotations.setdefault(drive.name, drive.setup.rotation) != drive.setup.rotation:
            raise UserError(f"{out} holds frames of {drive.name} with another rotation. Name a new --out.")
    return record


def _write(drives: Sequence[Drive], picks: Picks, out: Path) -> None:
    if synthetic := [drive.name for drive in drives if is_synthetic(drive.path)]:
        mark_synthetic(out, {"recordings": synthetic})
    setups = (
        {setup.path: setup for setup in Study(out / STUDY_FILE).setups.values()}
        if (out / STUDY_FILE).is_file()
        else {}
    )
    for drive in drives:
        for split in sorted(set(picks[drive.name].values())):
            changes = {"path": Path(split, drive.name), "participant": drive.participant, "rotation": 0}
            setups[Path(split, drive.name)] = drive.setup.model_copy(update=changes)
    write_study(out / STUDY_FILE, list(setups.values()))
    for drive in tqdm(drives, "Writing frames", unit="recording", leave=False, delay=1):
        places = {
            frame: (out / split / drive.name, selected_stem(drive.name, split, frame))
            for frame, split in picks[drive.name].items()
        }
        missing = {n for n, place in places.items() if not colour_file(*place).exists()}
        for frame in drive.frames(missing):
            if frame.colour is not None:
                write_frame(*places[frame.number], frame.colour, frame.depth)

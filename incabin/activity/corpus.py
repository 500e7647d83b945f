"""A tree of recordings, read through the frame store and labelled."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from incabin.activity.frame_store import FrameStore, StoredRecording
from incabin.activity.labels import IntervalLabels
from incabin.activity.layout import DAD_DRIVERS, Recording, Tree, chosen_sources
from incabin.activity.listing import list_frames
from incabin.activity.sources import describe_source
from incabin.activity.spec import DISTRACTED, ClipShape, Inputs, Source, is_binary
from incabin.activity.splits import Split, labelled
from incabin.io.errors import UserError, some
from incabin.io.files import checksum, fingerprint
from incabin.io.provenance import is_synthetic

log = logging.getLogger(__name__)


class Corpus:
    def __init__(self, root: Path, label_file: Path | None, store: Path, frame_rate: float | None) -> None:
        self.tree, self.store, self._frame_rate = Tree(root), store, frame_rate
        self.label_file = label_file or self.tree.label_file()
        self.synthetic = is_synthetic(self.tree.root)

    @property
    def is_dad(self) -> bool:
        """Whether this is DAD, whole: only then do the paper's figures compare."""
        subjects = self.tree.subjects("train") + self.tree.subjects("test")
        return {subject.name.casefold() for subject in subjects} == DAD_DRIVERS and not self.synthetic

    @property
    def has_test_split(self) -> bool:
        return self.tree.divided and bool(self.tree.subjects("test"))

    def stamp(self) -> str:
        """Changes when any frame or label does."""
        splits = self.tree.recordings("train") + (self.tree.recordings("test") if self.has_test_split else [])
        listings = [list_frames(recording, name).stamp for recording in splits for name in recording.sources]
        return fingerprint(listings, self.label_file and checksum(self.label_file))

    def sources(self, wanted: list[str] | None) -> tuple[Source, ...]:
        recordings = self.tree.recordings("train")
        return tuple(describe_source(name, recordings) for name in chosen_sources(recordings, wanted))

    def stored(
        self, splits: Sequence[Literal["train", "test"]], sources: Sequence[Source], clip: ClipShape
    ) -> list[StoredRecording]:
        recordings = [recording for split in splits for recording in self.tree.recordings(split)]
        return FrameStore(self.store, clip, sources).load(
            _with_any(recordings, [source.name for source in sources])
        )

    def labelled(self, recordings: list[StoredRecording], activities: Sequence[str]) -> Split:
        """`activities` are those known beforehand, with the normal class first."""
        labels = IntervalLabels(self.label_file, normal_class=activities[0]) if self.label_file else None
        return labelled(recordings, labels, activities)

    def validation_drivers(self, inputs: Inputs) -> Split:
        everyone = self.labelled(self.stored(["train"], inputs.sources, inputs.clip), inputs.activities)
        drivers = everyone.without(list(inputs.training_subjects))
        if not drivers.recordings:
            raise UserError(
                f"The model was trained on every training driver in {self.tree.root}. Use `test`."
            )
        return self._of_known_activities(drivers, inputs)

    def test_drivers(self, inputs: Inputs) -> Split:
        drivers = self.labelled(self.stored(["test"], inputs.sources, inputs.clip), inputs.activities)
        if known := [subject for subject in drivers.subjects if subject in inputs.training_subjects]:
            message = f"The model was trained on {some(known)}, who would be tested in {self.tree.root}"
            if not self.tree.divided:
                raise UserError(f"{message}. Put the test drivers in a folder called test, beside train.")
            log.warning("%s. The scores will flatter it.", message)
        return self._of_known_activities(drivers, inputs)

    def _of_known_activities(self, drivers: Split, inputs: Inputs) -> Split:
        """Some may be new. If the normal class or all distractions are, their names must differ instead."""
        normal, *distractions = inputs.activities
        found = set(drivers.activities)
        if unseen := sorted(found - {*inputs.activities, DISTRACTED}):
            if normal not in found or not (is_binary(inputs.classes) or found & set(distractions)):
                raise UserError(
                    f"{self.tree.root} has the activities {some(drivers.activities, most=20)}, and the model "
                    f"knows {some(inputs.activities, most=20)}. Use those names, in folders or --data.labels."
                )
            log.info("Scored as unseen activities: %s.", some(unseen, most=20))
        return drivers

    def frame_rate(self, recordings: list[StoredRecording], assumed: float) -> float:
        """A video knows its own; for image folders it is the one given, or else `assumed`."""
        return float(np.median([entry.frame_rate or self._frame_rate or assumed for entry in recordings]))


def _with_any(recordings: list[Recording], sources: list[str]) -> list[Recording]:
    usable = [recording for recording in recordings if recording.sources.keys() & set(sources)]
    if not usable:
        raise UserError(
            f"{recordings[0].folder} has the sources {some(recordings[0].sources)}, and the model takes "
            f"{some(sources)}. Rename the folders, or train a model on these."
        )
    if lacking := [
        recording.folder for recording in recordings if not recording.sources.keys() & set(sources)
    ]:
        log.warning("Left out, as they have none of the sources %s: %s.", some(sources), some(lacking))
    return usable

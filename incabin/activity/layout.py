"""Finds the recordings in a tree of `<subject>/<recording>/<source>/img_N.png` or `<source>.mp4`."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from incabin.io.errors import UserError, some
from incabin.io.files import subfolders, visible_names
from incabin.io.images import IMAGE_SUFFIXES
from incabin.io.video import VIDEO_SUFFIXES

log = logging.getLogger(__name__)

DAD_SOURCES = ("front_IR", "front_depth", "top_IR", "top_depth")
DAD_DRIVERS = {f"tester{n}" for n in range(1, 26)} | {f"val{n:02}" for n in range(1, 7)}
_DAD_SUBJECTS = {"train": r"tester\d+", "test": r"val\d+"}
_LABEL_FILES = ("labels.csv", "fine_grained.csv", "label.csv")
_NUMBERED_IMAGE = re.compile(rf"(\d{{1,9}})(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})$", re.IGNORECASE)


@dataclass(frozen=True)
class Recording:
    folder: Path
    sources: dict[str, Path]

    @property
    def subject(self) -> str:
        return self.folder.parent.name

    @property
    def name(self) -> str:
        return self.folder.name


class Tree:
    """DAD as downloaded, a folder with `train/` and `test/`, or one undivided folder of subjects."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UserError(f"{root} is not a folder. Check --data.root.")
        self.given = self.root = root.resolve()
        # Archives often unpack into a folder of their own name, as DAD/DAD does.
        while (self.root / self.root.name).is_dir():
            self.root /= self.root.name
        while not (splits := _splits(self.root)) and (inner := _wrapped(self.root)):
            self.root = inner
        self._splits = splits
        self.divided = bool(splits)

    def subjects(self, split: str) -> list[Path]:
        return self._splits.get(split, []) if self.divided else subfolders(self.root)

    def recordings(self, split: Literal["train", "test"]) -> list[Recording]:
        found = [recording for subject in self.subjects(split) for recording in _recordings(subject)]
        if not found:
            raise UserError(
                f"{self.root} has no {split} recordings. Expected are "
                f"{split}/<subject>/<recording>/<source>/img_0.png (or <source>.mp4), or DAD as downloaded."
            )
        return found

    def label_file(self) -> Path | None:
        """The most detailed file of intervals that lies with the data."""
        files = {
            name.casefold(): folder / name
            for folder in (self.given, self.root)
            for name in visible_names(folder)
        }
        return next((files[name] for name in _LABEL_FILES if name in files), None)


def _splits(root: Path) -> dict[str, list[Path]]:
    folders = subfolders(root)
    named = {
        path.name.casefold(): subfolders(path) for path in folders if path.name.casefold() in _DAD_SUBJECTS
    }
    dad = {
        split: subjects
        for split, pattern in _DAD_SUBJECTS.items()
        if (subjects := [path for path in folders if re.fullmatch(pattern, path.name, re.IGNORECASE)])
    }
    used = {subject for subjects in dad.values() for subject in subjects}
    if dad and not named and (others := [path for path in folders if path not in used and _recordings(path)]):
        raise UserError(
            f"{root} has drivers named as DAD's, and also {some(path.name for path in others)}, "
            "who belong to no split. "
            "Sort them all into train/ and test/."
        )
    return named or dad


def _wrapped(root: Path) -> Path | None:
    """The one folder inside, if it is a tree itself and not a subject."""
    folders = subfolders(root)
    return folders[0] if len(folders) == 1 and not _recordings(folders[0]) else None


def _recordings(subject: Path) -> list[Recording]:
    return [Recording(folder, sources) for folder in subfolders(subject) if (sources := sources_in(folder))]


def sources_in(folder: Path) -> dict[str, Path]:
    paths = [folder / name for name in visible_names(folder)]
    videos = {path.stem: path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES}
    return videos | {path.name: path for path in paths if path.is_dir() and _has_frames(path)}


def _has_frames(folder: Path) -> bool:
    return any(_NUMBERED_IMAGE.search(name) for name in visible_names(folder, ordered=False))


def numbered_frames(folder: Path) -> dict[int, str]:
    """The file name of each frame number."""
    frames: dict[int, str] = {}
    for name in visible_names(folder, ordered=False):
        if (match := _NUMBERED_IMAGE.search(name)) and frames.setdefault(int(match[1]), name) != name:
            twin = frames[int(match[1])]
            raise UserError(f"{folder} has two frames with one number, {twin} and {name}. Remove one.")
    return frames


def chosen_sources(recordings: list[Recording], wanted: list[str] | None) -> list[str]:
    found = sorted({name for recording in recordings for name in recording.sources})
    if lacking := [name for name in wanted or [] if name not in found]:
        raise UserError(
            f"The recordings in {recordings[0].folder.parents[1]} have no source called {some(lacking)}. "
            f"They have {some(found)}."
        )
    return list(dict.fromkeys(wanted)) if wanted else usual_sources(recordings)


def usual_sources(recordings: list[Recording]) -> list[str]:
    """The sources that at least half of the recordings have; of DAD's, just the four."""
    counts = Counter(name for recording in recordings for name in recording.sources)
    if all(name in counts for name in DAD_SOURCES) and all(name.startswith(DAD_SOURCES) for name in counts):
        usual = list(DAD_SOURCES)
    else:
        usual = sorted(name for name, count in counts.items() if 2 * count >= len(recordings))
    if not usual:
        raise UserError(
            f"The recordings beside {recordings[0].folder} name their sources differently ({some(counts)}). "
            "Give each camera one name throughout."
        )
    if extra := sorted(counts.keys() - set(usual)):
        log.warning("Left out, as extra folders: %s. --data.sources chooses the sources.", some(extra))
    return usual

"""One recording's folder of results: `frames.csv`, and `analysis.json`, which says how it came about."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from incabin.io.documents import read_versioned, validated, write_json
from incabin.io.errors import UserError
from incabin.io.files import subfolders
from incabin.posture.gallery import Picture
from incabin.posture.study import Setup, Study

FORMAT_VERSION = 1
FRAMES_FILE, VIDEO_FILE, GALLERY = "frames.csv", "overlay.mp4", "gallery"
_ABOUT_FILE = "analysis.json"

Method = Literal["surface", "paper"]


class About(BaseModel):
    recording: Path
    seen_by: str
    observer: str
    """A checksum of the models or the labels."""
    method: Method
    settings: str
    """A checksum of all else that the results depend on."""
    setup: Setup
    synthetic: bool
    shows_faces: bool
    finished: bool = False
    superseded: bool = False
    """By an analysis with other settings, which has not finished."""
    failure: str | None = None
    gallery: list[Picture] = []


@dataclass(frozen=True)
class Results:
    folder: Path
    about: About

    @classmethod
    def read(cls, folder: Path) -> Results | None:
        file = folder / _ABOUT_FILE
        return (
            cls(folder, validated(read_versioned(file, FORMAT_VERSION), About, file))
            if file.is_file()
            else None
        )

    @classmethod
    def all_in(cls, out: Path) -> list[Results]:
        return [results for folder in subfolders(out) if (results := cls.read(folder))]

    def write(self) -> None:
        write_json(
            self.folder / _ABOUT_FILE, {"format_version": FORMAT_VERSION} | self.about.model_dump(mode="json")
        )

    @property
    def written_at(self) -> float:
        return (self.folder / _ABOUT_FILE).stat().st_mtime

    @property
    def current(self) -> bool:
        return self.about.finished and not self.about.superseded

    def adopt(self, study: Study) -> None:
        """Take the study's settings for the report, also where the study has moved to another machine."""
        as_listed = [setup for setup in study.setups.values() if setup.path == self.about.setup.path]
        setup = as_listed[0] if as_listed else study.setup_of(self.about.recording)
        if setup.of_measuring() != self.about.setup.of_measuring():
            raise UserError(
                f"{study.path} has another calibration or belt_routes for {self.name} than it was measured "
                "with. "
                "Run `analyze` again."
            )
        self.about.setup = setup

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def participant(self) -> str:
        return self.about.setup.participant or self.name

    def table(self, columns: Collection[str], frames: Collection[int] | None = None) -> pd.DataFrame:
        """Some columns of `frames.csv`, and of some frames only."""
        file, lines = (
            self.folder / FRAMES_FILE,
            None if frames is None else {0, *(frame + 1 for frame in frames)},
        )
        try:
            return pd.read_csv(file, usecols=columns, skiprows=lines and (lambda line: line not in lines))
        except (ValueError, FileNotFoundError) as error:
            raise UserError(
                f"{file} is missing or was changed. Remove its folder, and analyze it again."
            ) from error

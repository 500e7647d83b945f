"""The folder that holds all of one training run."""

import filecmp
import itertools
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from incabin.io.documents import read_versioned, write_json
from incabin.io.errors import UserError
from incabin.io.files import atomic, visible_names

FORMAT_VERSION = 1
RUNS = Path("runs")
RUN_VARIABLE = "INCABIN_RUN"
"""Names the run folder when `--run` does not. Further processes and a sweep's runs learn theirs from it."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def new(cls, task: str) -> RunFolder:
        stamp = time.strftime("%Y%m%d-%H%M%S")
        for attempt in itertools.count(1):
            path = RUNS / (f"{task}-{stamp}" if attempt == 1 else f"{task}-{stamp}-{attempt}")
            try:
                path.mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return cls(path)

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def _record(self) -> Path:
        return self.path / "run.json"

    @property
    def started(self) -> bool:
        return self._record.is_file()

    @property
    def finished(self) -> bool:
        return self.started and read_versioned(self._record, FORMAT_VERSION)["finished"]

    @property
    def validation_scores(self) -> dict[str, float]:
        return read_versioned(self._record, FORMAT_VERSION)["validation"]

    def require_trainable(self) -> None:
        if self.finished:
            raise UserError(f"{self.path} holds a finished run. Name another folder with --run.")
        if not self.started and self.path.exists() and visible_names(self.path):
            raise UserError(f"{self.path} holds other files. Name a new or an empty folder with --run.")

    def record(self, *, finished: bool, validation: dict[str, float] | None = None) -> None:
        write_json(
            self._record,
            {"format_version": FORMAT_VERSION, "finished": finished, "validation": validation or {}},
        )


@contextmanager
def keeping_earlier_results(folder: Path) -> Iterator[None]:
    """Results that the block replaces with different ones stay in `earlier/`, named after their time."""
    copies = {}
    for file in filter(Path.is_file, (folder / "metrics.json", folder / "predictions.csv")):
        written = datetime.fromtimestamp(file.stat().st_mtime)
        copies[file] = folder / "earlier" / f"{written:%Y%m%d-%H%M%S-%f}-{file.name}"
        with atomic(copies[file]) as draft:
            shutil.copy2(file, draft)
    try:
        yield
    finally:
        for file, copy in copies.items():
            if filecmp.cmp(file, copy, shallow=False):
                copy.unlink()
        with suppress(OSError):
            (folder / "earlier").rmdir()

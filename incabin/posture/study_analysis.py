"""Analyses several recordings into one folder. A bad recording is named, and the rest go on."""

import logging
from collections.abc import Sequence
from pathlib import Path

from incabin.io.errors import UserError
from incabin.io.files import exclusive
from incabin.io.names import distinct_stems
from incabin.posture.analysis import Analysis, analyze
from incabin.posture.observers import LabelObserver, ModelObserver
from incabin.posture.recordings import recordings_in
from incabin.posture.report import write_report
from incabin.posture.study import Setup, Study

log = logging.getLogger(__name__)


def analyze_study(
    recordings: Sequence[Path],
    observer: ModelObserver | LabelObserver,
    study: Study | None,
    out: Path,
    *,
    show_faces: bool = False,
) -> tuple[list[Analysis], list[str]]:
    """The finished analyses, and a message for each recording that failed."""
    paths = list({path.resolve(): path for given in recordings for path in recordings_in(given)}.values())
    setups = [study.setup_of(path) if study else Setup(path=path) for path in paths]
    analyses, failures = [], []
    with exclusive(out):
        for path, setup, name in zip(paths, setups, distinct_stems(paths), strict=True):
            try:
                analyses.append(analyze(path, observer, setup, out / name, show_faces=show_faces))
            except UserError as error:
                failures.append(str(error))
                log.error("Error: %s", error)
        if analyses:
            write_report(out / "index.html", analyses, failures, observer.description)
    return analyses, failures

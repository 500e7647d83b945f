"""Analyses several recordings into one folder. A bad recording is named, and the rest go on."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from incabin.io.errors import UserError
from incabin.io.files import exclusive, visible_names
from incabin.posture.acceleration import read_acceleration
from incabin.posture.analysis import Analyser
from incabin.posture.recordings import Drive
from incabin.posture.report import PAGE, TABLES, write_report
from incabin.posture.results import About, Results
from incabin.posture.study import Setup

log = logging.getLogger(__name__)


def process_share() -> slice:
    """Which recordings are this process's, under torchrun or srun."""
    for rank, count in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
        if rank in os.environ and count in os.environ:
            return slice(int(os.environ[rank]), None, int(os.environ[count]))
    return slice(0, None, 1)


def analyze_study(
    drives: Sequence[Drive],
    analyser: Analyser,
    out: Path,
    point_clouds: Sequence[int] = (),
    started_at: float = 0,
) -> tuple[Path | None, list[str]]:
    """The page, and a message for each failure. Of several processes, only the last to finish has either.

    torchrun ends all processes as soon as one fails, so the others must not.
    """
    share, failures = process_share(), []
    with exclusive(out, wait=True):
        folders = _folders(drives, analyser, out)
    for drive, folder in list(zip(drives, folders, strict=True))[share]:
        if failure := analyser.analyze(drive, folder).about.failure:
            log.error("Error: %s", failure)
        elif point_clouds:
            failures += analyser.write_point_clouds(drive, point_clouds, folder)
    with exclusive(out, wait=True):
        everything = Results.all_in(out)
        ours = [results for results in everything if results.folder in folders]
        # An earlier command's failure may yet be mended by a process that is still starting.
        settled = (each.current or (each.about.failure and each.written_at >= started_at) for each in ours)
        if share.step > 1 and sum(map(bool, settled)) < len(folders):
            return None, []
        failures += [results.about.failure for results in ours if results.about.failure]
        if not any(results.current for results in everything):
            return None, failures
        return out / PAGE, failures + write_report(out, everything, show_faces=analyser.show_faces)


def _folders(drives: Sequence[Drive], analyser: Analyser, out: Path) -> list[Path]:
    """Each recording's folder. Whatever would be lost or mixed is refused here, before any work."""
    earlier = Results.all_in(out)
    if not earlier and (
        taken := [name for name in (PAGE, *(f"{t}.csv" for t in TABLES)) if (out / name).exists()]
    ):
        raise UserError(f"{out} holds a {taken[0]} that is not from `analyze`. Name another --out.")
    for about in (results.about for results in earlier if results.about.finished):
        if (about.observer, about.method) != (analyser.observer.identity, analyser.method):
            raise UserError(
                f"{out} holds results from {about.seen_by}, by the {about.method} method, and these would "
                "differ. Name another --out, or remove that folder."
            )
    by_recording, folders = {results.about.recording: results for results in earlier}, []
    for drive in drives:
        if drive.setup.acceleration:
            read_acceleration(drive.setup.acceleration)
        own, folder = by_recording.get(drive.path.resolve()), out / drive.name
        bare = Setup(path=drive.path).of_measuring()
        if (
            own
            and own.about.finished
            and drive.setup.of_measuring() == bare != own.about.setup.of_measuring()
        ):
            raise UserError(
                f"{own.folder} was measured with a study file's settings. Give --study, or another --out."
            )
        if own is None and folder.exists() and visible_names(folder):
            other = Results.read(folder)
            held = f"the results of {other.about.recording}" if other else "other files"
            if not (other and _is_of(other.about, analyser.about(drive))):
                raise UserError(
                    f"{folder} holds {held}, so those of {drive.path} cannot go there. Name another --out."
                )
        folders.append(own.folder if own else folder)
    return folders


def _is_of(found: About, ours: About) -> bool:
    """Another process has only just begun it, or the recording has moved."""
    moved = not found.recording.exists() and found.settings == ours.settings
    return found.recording == ours.recording or moved

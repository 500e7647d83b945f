"""Analyses several recordings into one folder. A bad recording is named, and the rest go on."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from incabin.io.errors import UserError
from incabin.io.files import exclusive
from incabin.posture.acceleration import read_acceleration
from incabin.posture.analysis import Analyser
from incabin.posture.recordings import Drive
from incabin.posture.report import write_report
from incabin.posture.results import Results

log = logging.getLogger(__name__)


def process_share() -> slice:
    """Which recordings are this process's, under torchrun or srun."""
    for rank, count in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
        if rank in os.environ and count in os.environ:
            return slice(int(os.environ[rank]), None, int(os.environ[count]))
    return slice(0, None, 1)


def analyze_study(
    drives: Sequence[Drive], analyser: Analyser, out: Path, point_clouds: Sequence[int] = ()
) -> tuple[Path | None, list[str]]:
    """The page, unless other processes are still at work; and a message for each recording that failed."""
    out.mkdir(parents=True, exist_ok=True)
    for earlier in Results.all_in(out):
        if earlier.about.finished and (earlier.about.observer, earlier.about.method) != (
            analyser.observer.identity,
            analyser.method,
        ):
            raise UserError(
                f"{out} holds results from {earlier.about.seen_by}, by the {earlier.about.method} method, "
                "and these "
                "would differ. Name another --out, or remove that folder."
            )
    for drive in drives:
        if drive.setup.acceleration:
            read_acceleration(drive.setup.acceleration)
    failures, share = [], process_share()
    for drive in drives[share]:
        try:
            analyser.analyze(drive, out / drive.name)
            if point_clouds:
                analyser.write_point_clouds(drive, point_clouds, out / drive.name)
        except UserError as error:
            failures.append(str(error))
            log.error("Error: %s", error)
    with exclusive(out, wait=True):
        everything = Results.all_in(out)
        settled = {each.name for each in everything if each.about.finished or each.about.failure}
        waiting = share.step > 1 and not settled >= {drive.name for drive in drives}
        ready = not waiting and any(each.about.finished for each in everything)
        return write_report(out, everything) if ready else None, failures

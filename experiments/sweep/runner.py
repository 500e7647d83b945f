"""Checks a sweep's runs, and then makes those that are not finished, one process each."""

import importlib
import logging
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from datamodules.activity import ActivityData
from experiments.activity import trial
from experiments.lightning_cli import RunCLI
from experiments.run_folder import RUN_VARIABLE, RunFolder
from experiments.sweep.sweep_file import SEED, Settings, SweepFile
from incabin.io.documents import read_metrics
from incabin.io.errors import UserError, some
from incabin.io.files import fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepRun:
    settings: dict[str, object]
    """Under short names: `mask_ratio` for `model.mask_ratio`."""
    command: list[str]
    folder: RunFolder
    synthetic: bool
    on_dad: bool

    @property
    def scores(self) -> dict[str, float]:
        """The test's, for a command that tests, and otherwise the best validation's."""
        if not self.folder.finished:
            return {}
        return (
            read_metrics(self.folder.path) if self.folder.metrics.is_file() else self.folder.validation_scores
        )


def planned(sweep: SweepFile, seeds: list[int] | None, extra: list[str], out: Path) -> list[SweepRun]:
    """Every run's settings go through the real parser first, so that a wrong key costs no training."""
    if repeated := [
        name for name in sweep.parameters if any(word.split("=")[0] == f"--{name}" for word in extra)
    ]:
        raise UserError(
            f"{sweep.name} sets {some(repeated)} itself. Edit the file, or for seeds use --seeds."
        )
    runs, stamps = [], {}
    for settings in sweep.runs(seeds):
        command = [*sweep.command_for(settings), *extra]
        cli = _parsed(command, sweep.name)
        short = _short_names(settings)
        title = re.sub(r"[^\w.,=+-]", "_", ",".join(f"{name}={value}" for name, value in short.items()))[:120]
        if (data := tuple(cli.config[key] for key in cli.pipeline.data_keys)) not in stamps:
            stamps[data] = cli.datamodule.stamp()
        name = fingerprint(cli.verb, cli.identity(), settings, extra, stamps[data])[:6]
        folder = RunFolder(out / f"{title}-{name}")
        on_dad = isinstance(cli.datamodule, ActivityData) and cli.datamodule.corpus.is_dad
        runs.append(SweepRun(short, command, folder, cli.datamodule.synthetic, on_dad))
    return runs


def _parsed(command: list[str], sweep_name: str) -> RunCLI:
    for position, word in enumerate(command[:-1]):
        verb, arguments = command[position + 1], command[position + 2 :]
        if word in ("experiments.activity", "experiments.posture") and verb in ("fit", "trial"):
            pipeline = importlib.import_module(f"{word}.pipeline").PIPELINE
            return trial.parsed(arguments)[0] if verb == "trial" else RunCLI(pipeline, verb, arguments)
    raise UserError(
        f"The command of {sweep_name} must run `-m experiments.activity` or `-m experiments.posture`, "
        "with fit or trial."
    )


def _short_names(settings: Settings) -> dict[str, object]:
    endings = ["seed" if name == SEED else name.rpartition(".")[2] for name in settings]
    return {
        ending if endings.count(ending) == 1 else name: "+".join(map(str, value))
        if isinstance(value, list)
        else value
        for ending, (name, value) in zip(endings, settings.items(), strict=True)
    }


def execute(runs: list[SweepRun]) -> None:
    for number, run in enumerate(runs, 1):
        skipped = ": finished, so skipped" if run.folder.finished else ""
        log.info("Run %d of %d, %s%s", number, len(runs), run.folder.path.name, skipped)
        if (
            not skipped
            and subprocess.run(run.command, env=os.environ | {RUN_VARIABLE: str(run.folder.path)}).returncode
        ):
            log.error("Run %d failed; the sweep goes on.", number)

"""`trial`: one run of a sweep, in the paper's two stages. It takes `fit`'s options.

Each source is trained alone, and then the fusion on those frozen backbones. A run's folder is named after its
settings, so whichever trial needs it first trains it and all others, in any sweep, find it finished.
"""

import argparse
import os
from collections.abc import Sequence

from datamodules.activity import ActivityData
from experiments import tracking, training
from experiments.activity.pipeline import PIPELINE
from experiments.lightning_cli import RunCLI
from experiments.run_folder import RUNS, RunFolder
from incabin.activity.backbones import R3D_18
from incabin.activity.layout import usual_sources
from incabin.io.errors import UserError
from incabin.io.files import exclusive, fingerprint

FEATURE_DRAWS = 4
VARIABLES = {"INCABIN_DATA": "--data.root", "INCABIN_PRESET": "--preset"}
"""A sweep file names no data, so that it serves unchanged wherever its agents run."""


def with_environment(arguments: Sequence[str]) -> list[str]:
    given = [f"{option}={os.environ[name]}" for name, option in VARIABLES.items() if os.environ.get(name)]
    return [*given, *arguments]


def main(_: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    arguments = with_environment(arguments)
    cli = RunCLI(PIPELINE, "trial", arguments)
    link = cli.run and cli.run.path
    if link and link.exists() and not link.is_symlink():
        raise UserError(f"{link} exists. For a trial, --run names a link to make to its folder.")
    assert isinstance(cli.datamodule, ActivityData)
    sources = sorted(cli.config.data.sources or usual_sources(cli.datamodule.tree.recordings("train")))
    # The paper pools a lone R3D-18's features. A 2D backbone needs attention to see time and place.
    pooling = "sum" if cli.config.model.backbone == R3D_18 else "mhsa"
    alone = [*arguments, f"--model.fusion={pooling}", "--model.fusion_steps=1", "--model.mask_ratio=0"]
    stages = [[*alone, f"--data.sources={[source]}"] for source in sources]
    if len(sources) > 1:
        with tracking.suspended():
            backbones = [str(_completed([*stage, "--wandb=null"], test=False).path) for stage in stages]
        frozen = ["--model.freeze_backbones=true", f"--data.feature_draws={FEATURE_DRAWS}"]
        stages = [[*frozen, *arguments, f"--data.sources={sources}", f"--model.backbone_runs={backbones}"]]
    run = _completed(stages[0], test=True)
    if link:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(run.path.resolve(), link.parent.resolve()), target_is_directory=True)


def _completed(arguments: list[str], *, test: bool) -> RunFolder:
    cli = RunCLI(PIPELINE, "trial", arguments)
    run = RunFolder(RUNS / "trials" / fingerprint(cli.identity()))
    with exclusive(run.path, wait=True, lock=run.path / ".trial.lock"):
        training.complete(PIPELINE, run, arguments, test=test)
    return run

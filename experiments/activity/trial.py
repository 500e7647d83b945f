"""`trial`: one run of a sweep, in the paper's two stages. It takes `fit`'s options.

Each source is trained alone, and then the fusion on those frozen backbones. A run's folder is named after its
settings and data, so whichever trial needs it first trains it and all others, in any sweep, find it finished.
"""

import argparse
import os
from collections.abc import Sequence

from datamodules.activity import ActivityData
from experiments import tracking, training
from experiments.activity.pipeline import PIPELINE
from experiments.lightning_cli import RunCLI
from experiments.run_folder import RUNS, RunFolder
from incabin.activity.layout import chosen_sources
from incabin.io.errors import UserError
from incabin.io.files import exclusive, fingerprint

FEATURE_DRAWS = 4
VARIABLES = {"INCABIN_DATA": "--data.root", "INCABIN_PRESET": "--preset"}
"""A sweep file names no data, so that it serves unchanged wherever its agents run."""
_UNFROZEN = ["--model.freeze_backbones=false", "--data.feature_draws=null"]


def parsed(arguments: Sequence[str]) -> tuple[RunCLI, list[str]]:
    """The trial's settings, checked, and its sources."""
    cli = RunCLI(PIPELINE, "trial", [*_with_defaults(arguments), *_UNFROZEN])
    if cli.config.trainer.devices not in (1, "1"):
        raise UserError("A trial trains on one device. To use more, start a W&B agent for each.")
    assert isinstance(cli.datamodule, ActivityData)
    recordings = cli.datamodule.corpus.tree.recordings("train")
    return cli, sorted(chosen_sources(recordings, cli.config.data.sources))


def _with_defaults(arguments: Sequence[str]) -> list[str]:
    given = [f"{option}={os.environ[name]}" for name, option in VARIABLES.items() if os.environ.get(name)]
    return ["--trainer.devices=1", *given, *arguments]


def main(_: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    cli, sources = parsed(arguments)
    arguments = _with_defaults(arguments)
    link = cli.run and cli.run.path
    if link and link.exists() and not link.is_symlink():
        raise UserError(f"{link} exists. For a trial, --run names a link to make to its folder.")
    # The paper pools a lone R3D-18's features. A 2D backbone needs attention to relate its cells.
    pooling = "sum" if cli.model.architecture.is_3d else "mhsa"
    alone = [f"--model.fusion={pooling}", "--model.fusion_steps=1", "--model.mask_ratio=0"]
    stamp = cli.datamodule.stamp()
    if len(sources) == 1:
        last_stage = [*alone, *arguments, *_UNFROZEN]
    else:
        stages = [
            [*arguments, *alone, *_UNFROZEN, f"--data.sources={[name]}", "--wandb=null"] for name in sources
        ]
        with tracking.suspended():
            backbones = [str(_completed(stage, stamp, test=False).path) for stage in stages]
        frozen = ["--model.freeze_backbones=true", f"--data.feature_draws={FEATURE_DRAWS}"]
        last_stage = [*frozen, *arguments, f"--model.backbone_runs={backbones}"]
    run = _completed([*last_stage, f"--data.sources={sources}"], stamp, test=True)
    if link:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(run.path.resolve(), link.parent.resolve()), target_is_directory=True)


def _completed(arguments: list[str], data_stamp: str, *, test: bool) -> RunFolder:
    cli = RunCLI(PIPELINE, "trial", arguments)
    run = RunFolder(RUNS / "trials" / fingerprint(cli.identity(), data_stamp))
    with exclusive(run.path, wait=True, lock=run.path / ".trial.lock"):
        training.complete(PIPELINE, run, arguments, test=test)
    return run

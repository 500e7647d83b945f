"""`fit`, `validate`, `test` and `predict`, for either pipeline."""

import logging
import os
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import LambdaCallback, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger, Logger
from lightning.pytorch.utilities import rank_zero_only

from callbacks.best_model import BestModel
from callbacks.resumable import Resumable
from experiments import tracking
from experiments.lightning_cli import Pipeline, RunCLI
from experiments.run_folder import RUN_VARIABLE, RunFolder
from experiments.verbs import print_scores
from incabin.io.documents import write_metrics
from incabin.io.errors import UserError, some
from incabin.io.files import exclusive, visible_names, write_text
from incabin.runtime.machine import best_device, training_precision

log = logging.getLogger(__name__)


def main(pipeline: Pipeline, verb: str, arguments: Sequence[str]) -> None:
    cli = RunCLI(pipeline, verb, arguments)
    if verb == "fit":
        _fit(cli)
    else:
        _evaluate(cli)


def complete(pipeline: Pipeline, run: RunFolder, arguments: Sequence[str], *, test: bool = True) -> None:
    """Do whatever the run still lacks of `fit` and `test`."""
    arguments = [*arguments, f"--run={run.path}"]
    if not run.finished:
        main(pipeline, "fit", arguments)
    if test and (tracking.in_sweep() or not run.metrics.is_file()):
        main(pipeline, "test", arguments)


def _fit(cli: RunCLI) -> None:
    if cli.run is None and max(int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "SLURM_NTASKS")) > 1:
        raise UserError(
            "Under torchrun or SLURM the processes must share one run folder. Name it with --run."
        )
    run = cli.run or RunFolder.new(cli.pipeline.model.task)
    first_process = rank_zero_only.rank == 0  # type: ignore[attr-defined]
    best = BestModel(run.path)
    begin = LambdaCallback(on_fit_start=lambda trainer, _: _begin(cli, run, trainer))
    try:
        with exclusive(run.path) if first_process else nullcontext():
            run.require_trainable()
            if cli.resuming:
                _require_same_settings(cli, run)
                log.info("Resuming %s.", run.path)
            trainer = _trainer(
                cli, run, run.path, [begin, best, Resumable(run.checkpoint, torch.initial_seed())]
            )
            if trainer.num_devices > 1:
                os.environ[RUN_VARIABLE] = str(run.path)
            trainer.fit(
                cli.model,
                cli.datamodule,
                ckpt_path=run.checkpoint if cli.resuming else None,
                weights_only=True,
            )
            if trainer.is_global_zero:
                run.record(finished=True, validation=best.scores)
                _show(
                    cli,
                    {name.removeprefix("val/"): value for name, value in best.scores.items()},
                    "Validation",
                )
                print(f"The run is in {run.path}")
    finally:
        if cli.run is None and not visible_names(run.path):
            shutil.rmtree(run.path)


def _begin(cli: RunCLI, run: RunFolder, trainer: Trainer) -> None:
    """Nothing is written until the data has been read, so a mistake in it leaves no run behind."""
    if trainer.is_global_zero and not cli.resuming:
        run.record(finished=False)
        write_text(run.config, cli.parser.dump(cli.settings(), skip_none=False))


def _require_same_settings(cli: RunCLI, run: RunFolder) -> None:
    saved = cli.identity(cli.parser.parse_args(["--config", str(run.config)]))
    changed = [key for key, value in cli.identity().items() if saved.get(key) != value]
    if changed:
        raise UserError(
            f"{run.path} was started with another {some(changed)}. "
            "Leave that out to resume the run, or name a new folder with --run."
        )


def _evaluate(cli: RunCLI) -> None:
    assert cli.run is not None
    out = cli.config.out or cli.run.path
    cli.model.model = cli.pipeline.model.load(cli.run.path)
    with exclusive(out) if rank_zero_only.rank == 0 else nullcontext():  # type: ignore[attr-defined]
        trainer = _trainer(cli, cli.run, out, [])
        if cli.verb == "predict":
            trainer.predict(cli.model, cli.datamodule, return_predictions=False)
        else:
            getattr(trainer, cli.verb)(cli.model, cli.datamodule, verbose=False)
        if not trainer.is_global_zero:
            return
        scores = {name.removeprefix("val/"): float(value) for name, value in trainer.callback_metrics.items()}
        if cli.verb == "test":
            write_metrics(out, scores, synthetic=cli.datamodule.synthetic)
            tracking.send_figures(trainer, out / "figures", people=cli.config.wandb_images)
        _show(cli, scores, "Test" if cli.verb == "test" else "Validation")
        if cli.verb != "validate":
            print(f"The results are in {out}")


def _trainer(cli: RunCLI, run: RunFolder, out: Path, callbacks: list[Callback]) -> Trainer:
    settings = cli.config_init.trainer
    options: dict[str, Any] = {"default_root_dir": out}
    if settings.precision is None:
        options["precision"] = training_precision(
            torch.device("cpu") if settings.accelerator == "cpu" else best_device()
        )
    if settings.logger in (None, True):
        loggers: list[Logger] = [CSVLogger(out / "logs", name=cli.verb)]
        if cli.config.wandb or tracking.in_sweep():
            described = yaml.safe_load(cli.parser.dump(cli.settings())) | {
                "synthetic": cli.datamodule.synthetic
            }
            loggers.append(tracking.wandb_logger(cli.config.wandb, run, described))
        options["logger"] = loggers
    if settings.enable_progress_bar is not False:
        callbacks = [*callbacks, TQDMProgressBar()]
    cli.trainer_defaults["callbacks"] = [*cli.pipeline.callbacks(out), *callbacks]
    return cli.instantiate_trainer(**options, enable_checkpointing=cli.verb == "fit")


def _show(cli: RunCLI, scores: dict[str, float], title: str) -> None:
    print_scores(f"{title} scores", scores, cli.pipeline.headline, synthetic=cli.datamodule.synthetic)

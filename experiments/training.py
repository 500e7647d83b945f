"""`fit`, `validate`, `test` and `predict`, for either pipeline."""

import logging
import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger, Logger
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from callbacks.best_model import BestModel
from callbacks.fast_training import FastTraining
from callbacks.resumable import Resumable
from experiments import tracking
from experiments.lightning_cli import Pipeline, RunCLI
from experiments.quantising import allow_int8_if_safe
from experiments.run_folder import RUN_VARIABLE, RunFolder, keeping_earlier_results
from experiments.verbs import print_scores
from incabin.io.documents import write_metrics
from incabin.io.errors import UserError, some
from incabin.io.files import exclusive, write_text
from incabin.runtime.fast_path import accelerated
from incabin.runtime.machine import best_device, keep_freed_memory, training_precision
from incabin.runtime.saved_model import load_model

log = logging.getLogger(__name__)


def main(pipeline: Pipeline, verb: str, arguments: Sequence[str]) -> None:
    cli = RunCLI(pipeline, verb, arguments)
    if best_device().type == "cpu":
        keep_freed_memory()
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
    run = cli.run or RunFolder.new(cli.pipeline.name)
    try:
        with _writing_to(run.path):
            if _is_first_process():
                _begin(cli, run)
            _train(cli, run)
    except UserError:
        if cli.run is None and not run.checkpoint.exists():
            shutil.rmtree(run.path)
        raise


def _begin(cli: RunCLI, run: RunFolder) -> None:
    run.require_trainable()
    if run.checkpoint.exists():
        _require_same_settings(cli, run)
        log.info("Resuming %s.", run.path)
    else:
        run.record(finished=False)
        write_text(run.config, cli.parser.dump(cli.settings(), skip_unset=False))


def _train(cli: RunCLI, run: RunFolder) -> None:
    best = BestModel(run.path)
    trainer = _trainer(
        cli, run, run.path, [best, Resumable(run.checkpoint, torch.initial_seed()), FastTraining()]
    )
    if trainer.max_steps == -1 and trainer.max_epochs in (None, -1):
        raise UserError("The learning rate is planned over the run's length. Set --trainer.max_epochs.")
    if trainer.num_devices > 1:
        os.environ[RUN_VARIABLE] = str(run.path)
    checkpoint = run.checkpoint if run.checkpoint.exists() else None
    trainer.fit(cli.model, cli.datamodule, ckpt_path=checkpoint, weights_only=True)
    if trainer.limit_val_batches:
        trainer.loggers = []
        for step in filter(None, (allow_int8_if_safe, cli.pipeline.after_fit)):
            trainer.strategy.barrier()
            step(trainer, cli.model, cli.datamodule, run.path)
    if trainer.is_global_zero:
        run.record(finished=True, validation=best.scores)
        _show(cli, best.scores, "Validation")
        print(f"The run is in {run.path}")


def _is_first_process() -> bool:
    return rank_zero_only.rank == 0  # type: ignore[attr-defined]


def _writing_to(folder: Path) -> AbstractContextManager[None]:
    return exclusive(folder) if _is_first_process() else nullcontext()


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
    model = load_model(cli.run.path, list(cli.pipeline.modules))
    with _writing_to(out), keeping_earlier_results(out) if _is_first_process() else nullcontext():
        trainer = _trainer(cli, cli.run, out, [])
        if cli.config.trainer.precision is not None:
            model.int8_ranges = {}
        cli.model.model = accelerated(model, trainer.strategy.root_device, cli.run.path)
        if cli.verb == "predict":
            trainer.predict(cli.model, cli.datamodule, return_predictions=False)
        else:
            getattr(trainer, cli.verb)(cli.model, cli.datamodule, verbose=False)
        if not trainer.is_global_zero:
            return
        scores = {name: float(value) for name, value in trainer.callback_metrics.items()}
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
        device = torch.device("cpu") if settings.accelerator == "cpu" else best_device()
        options["precision"] = training_precision(device)
    if settings.logger in (None, True):
        loggers: list[Logger] = [CSVLogger(out / "logs", name=cli.verb)]
        if cli.config.wandb or tracking.in_sweep():
            described = yaml.safe_load(cli.parser.dump(cli.settings()))
            described["synthetic"] = cli.datamodule.synthetic
            loggers.append(tracking.wandb_logger(cli.config.wandb, run, described))
        options["logger"] = loggers
    if settings.enable_progress_bar is not False:
        callbacks = [*callbacks, TQDMProgressBar()]
    cli.trainer_defaults["callbacks"] = [*cli.pipeline.callbacks(out), *callbacks]
    try:
        return cli.instantiate_trainer(**options, enable_checkpointing=cli.verb == "fit")
    except (MisconfigurationException, ValueError, RuntimeError) as error:
        raise UserError(f"The --trainer settings do not work here: {error}") from error


def _show(cli: RunCLI, scores: dict[str, float], title: str) -> None:
    scores = {name.removeprefix("val/"): value for name, value in scores.items()}
    print_scores(f"{title} scores", scores, cli.pipeline.headline, synthetic=cli.datamodule.synthetic)

"""LightningCLI with presets and run folders. It parses and builds; `training` runs what it has built."""

import argparse
import logging
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, Namespace
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from experiments.run_folder import RUN_VARIABLE, RunFolder
from incabin.io.documents import read_json, read_yaml
from incabin.io.errors import UserError, some
from incabin.runtime.saved_model import SPEC_FILE, SavedModel, read_spec

log = logging.getLogger(__name__)

_TRAINER_DEFAULTS = {
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
    "use_distributed_sampler": False,
}
_SECTIONS = ("model", "data", "trainer", "augmentation", "detector")
_OF_THE_COMMAND = ("config", "run", "out", "wandb", "wandb_images")
_OF_THE_MACHINE = (
    "trainer.accelerator",
    "trainer.strategy",
    "trainer.devices",
    "trainer.num_nodes",
    "trainer.precision",
    "trainer.logger",
    "trainer.callbacks",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    "data.workers",
    "data.store",
)


@dataclass(frozen=True)
class Pipeline:
    """What differs between the commands of the two pipelines."""

    name: str
    modules: Mapping[type[SavedModel], type[LightningModule]]
    """What trains each kind of model. The first is the default, and the setting `task` chooses another."""
    data: type[LightningDataModule]
    presets: Path
    data_keys: tuple[str, ...]
    """The first names the training data; the others belong with it."""
    demo_data: Callable[[], Mapping[str, object]]
    callbacks: Callable[[Path], list[Callback]]
    """Given the folder for the results."""
    headline: tuple[str, ...]
    fixed_keys: tuple[str, ...] = ()
    """Settings that a trained model has decided."""
    after_fit: Callable[[Trainer, Any, Any, Path], None] | None = None


class RunCLI(LightningCLI):
    """Later settings win: the preset or the run's own config, then `--config` and options in their order."""

    def __init__(self, pipeline: Pipeline, verb: str, arguments: Sequence[str]) -> None:
        self.pipeline, self.verb = pipeline, verb
        self.program = f"python -m experiments.{pipeline.name} {verb}"
        self.tasks = {model.task: module for model, module in pipeline.modules.items()}
        self.task = self._task_of(arguments)
        _quieten_lightning()
        try:
            super().__init__(
                self.tasks[self.task],
                pipeline.data,
                args=[re.sub(r"^(--[\w.]+)=None$", r"\1=null", word) for word in arguments],  # W&B's spelling
                run=False,
                seed_everything_default=0,
                save_config_callback=None,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
                trainer_defaults=dict(_TRAINER_DEFAULTS),
                parser_kwargs={"prog": self.program, "exit_on_error": False},
            )
        except ArgumentError as error:
            raise UserError(f"{error}\n`{self.program} --help` lists the settings.") from error

    def _task_of(self, arguments: Sequence[str]) -> str:
        """The task decides which `--model.*` settings exist, so it is read before the parser is built.

        That also holds each config file to the limits of size and nesting, which the parser does not know.
        """
        early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        early.add_argument("--run", nargs="?", type=Path, default=os.environ.get(RUN_VARIABLE))
        early.add_argument("--config", "-c", nargs="?", type=Path, action="append", default=[])
        early.add_argument("--preset", nargs="?")
        given, _ = early.parse_known_args(arguments)
        files = [self.pipeline.presets / f"{given.preset}.yaml", *filter(None, given.config)]
        if given.run:
            files = [given.run / SPEC_FILE, RunFolder(given.run).config, *files]
        # Unlike Path.is_file, this takes a long inline config without an error.
        named = [_read_settings(file).get("task") for file in filter(os.path.isfile, files)]
        return next((task for task in reversed(named) if str(task) in self.tasks), next(iter(self.tasks)))

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--task", choices=[self.task], default=self.task, help="The preset or the config file sets it."
        )
        presets = sorted(path.stem for path in self.pipeline.presets.glob("*.yaml"))
        parser.add_argument(
            "--preset", choices=presets, help="By default fast, or demo when no data is named."
        )
        parser.add_argument("--run", type=Path | None, help="The run folder. For fit, by default a new one.")
        parser.add_argument(
            "--out", type=Path | None, help="Where test and predict write. By default, the run folder."
        )
        parser.add_argument(
            "--wandb", type=str | None, metavar="PROJECT", help="Log to this W&B project too."
        )
        parser.add_argument(
            "--wandb_images", type=bool, default=False, help="Send pictures of people to W&B too."
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        given = parser.parse_args(
            [argument for argument in args if not argument.startswith("--print_config")]
        )
        path = given.run or os.environ.get(RUN_VARIABLE)
        self.run = RunFolder(Path(path)) if path else None
        data_key = self.pipeline.data_keys[0]
        training = self.verb not in ("validate", "test", "predict")
        # Until its first checkpoint a run has nothing to lose, so a command that names data starts it anew.
        resuming = (
            self.verb == "fit"
            and self.run is not None
            and self.run.started
            and self.run.config.is_file()
            and (self.run.checkpoint.is_file() or not (given[data_key] or given.preset))
        )
        if training and not resuming:
            preset = given.preset or ("fast" if given[data_key] else "demo")
            base = ["--config", str(self.pipeline.presets / f"{preset}.yaml"), "--preset", preset]
        elif self.run is None:
            raise UserError(f"{self.verb} needs a trained model. Name its folder with --run.")
        else:
            base = self._run_settings(self.run, given)
        self.config = parser.parse_args([*base, *args])
        if not training and (fixed := self.pipeline.fixed_keys):
            trained = parser.parse_args(base)
            if changed := [f"--{key}" for key in fixed if self.config[key] != trained[key]]:
                raise UserError(f"The model has decided {some(changed)}. Leave that out, or train another.")
        if training and not self.config[data_key]:
            if self.verb == "fit":
                log.info(
                    "No data is named, so this run trains the %s preset on synthetic data.",
                    self.config.preset,
                )
            for key, value in self.pipeline.demo_data().items():
                self.config[key] = self.config[key] or value
        for key in self.pipeline.data_keys:
            self.config[key] = self.config[key] and self.config[key].resolve()

    def _run_settings(self, run: RunFolder, given: Namespace) -> list[str]:
        if self.verb == "fit":
            run.require_trainable()
            return ["--config", str(run.config)]
        read_spec(run.path, list(self.pipeline.modules))
        if not run.config.is_file():
            return []
        if not run.finished:
            log.warning("%s is unfinished; this is its best model so far.", run.path)
        saved = self.parser.parse_args(["--config", str(run.config)])
        # How the run was trained, and where it logged, says nothing about this machine.
        kept = Namespace(preset=saved.preset, model=saved.model, data=saved.data)
        main_key, *other_keys = self.pipeline.data_keys
        if given[main_key] and given[main_key].resolve() != saved[main_key]:
            for key in other_keys:
                kept[key] = None
        return ["--config", self.parser.dump(kept, skip_unset=False, skip_validation=True)]

    def instantiate_classes(self) -> None:
        """The trainer needs the run folder, which is made only once the settings are known to be sound."""
        self.config_init = self.parser.instantiate(self.config)
        self.model, self.datamodule = self.config_init.model, self.config_init.data

    def settings(self) -> Namespace:
        """What defines the run, wherever its folder is moved."""
        settings = self.config.clone()
        for key in _OF_THE_COMMAND:
            settings.pop(key, None)
        return settings

    def identity(self, settings: Namespace | None = None) -> dict[str, Any]:
        """The settings that decide what is learned. The others may change when a run is resumed."""
        chosen = (self.config if settings is None else settings).items()
        return {
            key: value
            for key, value in sorted(chosen)
            if not key.startswith(_OF_THE_COMMAND + _OF_THE_MACHINE)
        }


def _read_settings(file: Path) -> dict[str, Any]:
    settings = read_json(file) if file.name == SPEC_FILE else read_yaml(file)
    if not isinstance(settings, dict):
        return {}
    # The parser would let such a section wipe out the preset's.
    levels = [settings, *(part for part in settings.values() if isinstance(part, dict))]
    if empty := [name for level in levels for name in _SECTIONS if level.get(name, {}) is None]:
        raise UserError(f"{file} has nothing under {some(empty)}. Remove it, or indent its settings.")
    return settings


def _quieten_lightning() -> None:
    """Drop the advertisements, and the advice that does not apply to how these pipelines load and log."""
    for name in ("lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.seed"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for advice in (
        "does not have many workers",
        "smaller than the logging interval",
        "in eval mode at the start",
        "sync_dist=True",
        "LeafSpec",
        "LightningCLI's args parameter",
        "wandb run already in progress",
    ):
        warnings.filterwarnings("ignore", f".*{advice}")

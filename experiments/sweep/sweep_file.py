"""W&B's sweep file, and the runs that it asks for."""

import math
import random
import sys
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from incabin.io.documents import read_yaml, validated
from incabin.io.errors import UserError

MOST_RUNS = 10_000
SEED = "seed_everything"

Settings = dict[str, Any]


class Parameter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    value: Any = None
    values: list[Any] | None = Field(None, min_length=1)
    distribution: (
        Literal["constant", "categorical", "uniform", "int_uniform", "log_uniform_values"] | None
    ) = None
    min: int | float | None = None
    max: int | float | None = None

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        if self.distribution == "log_uniform_values" and (self.min or 0) <= 0:
            raise ValueError("log_uniform_values needs a min above 0")
        return self

    @property
    def choices(self) -> list[Any] | None:
        return self.values or ([self.value] if "value" in self.model_fields_set else None)

    def draw(self, rng: random.Random) -> Any:
        if self.choices or self.min is None or self.max is None:
            return rng.choice(self.choices or [])
        if self.distribution == "log_uniform_values":
            return math.exp(rng.uniform(math.log(self.min), math.log(self.max)))
        if self.distribution != "uniform" and isinstance(self.min, int) and isinstance(self.max, int):
            return rng.randint(self.min, self.max)
        return rng.uniform(self.min, self.max)


class SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    method: Literal["grid", "random", "bayes"]
    parameters: dict[str, Parameter]
    name: str = ""
    description: str = ""
    program: str = ""
    command: list[str] = ["${env}", "${interpreter}", "${program}", "${args}"]
    metric: dict[str, Any] = {}
    run_cap: PositiveInt | None = Field(None, le=MOST_RUNS)
    project: str | None = None
    entity: str | None = None
    early_terminate: Any = None

    @classmethod
    def read(cls, path: Path) -> SweepFile:
        sweep = validated(read_yaml(path), cls, path)
        sweep.name = sweep.name or path.stem
        if sweep.method == "bayes":
            raise UserError(
                f"{path}: a bayes sweep needs W&B's server. Use `wandb sweep`, or method grid or random."
            )
        if sweep.method == "random" and sweep.run_cap is None:
            raise UserError(f"{path}: a random sweep never ends by itself. Give it a run_cap.")
        for name, parameter in sweep.parameters.items():
            if parameter.choices is None and (
                sweep.method == "grid" or None in (parameter.min, parameter.max)
            ):
                raise UserError(
                    f"{path}: {name} needs a value or values, or in a random sweep a min and a max."
                )
        if (
            sweep.method == "grid"
            and math.prod(len(p.choices or []) for p in sweep.parameters.values()) > MOST_RUNS
        ):
            raise UserError(f"{path} asks for more than {MOST_RUNS:,} runs. Give it fewer values.")
        if "${args}" not in sweep.command:
            raise UserError(f"{path}: its command must pass the parameters on with ${{args}}.")
        return sweep

    def runs(self, seeds: list[int] | None) -> list[Settings]:
        """Always in the same order, so that a sweep that is run again finds its finished runs."""
        parameters = {name: each for name, each in self.parameters.items() if not (seeds and name == SEED)}
        if self.method == "grid":
            rows = list(product(*(each.choices or [] for each in parameters.values())))[: self.run_cap]
        else:
            rng = random.Random(0)
            rows = [tuple(each.draw(rng) for each in parameters.values()) for _ in range(self.run_cap or 0)]
        runs = [dict(zip(parameters, row, strict=True)) for row in rows]
        return [run | {SEED: seed} for seed in seeds for run in runs] if seeds else runs

    def command_for(self, settings: Settings) -> list[str]:
        """As `wandb agent` would spell it."""
        macros = {
            "${env}": [],
            "${interpreter}": [sys.executable],
            "${program}": [self.program],
            "${args}": [f"--{name}={value}" for name, value in settings.items()],
        }
        return [word for part in self.command for word in macros.get(part, [part])]

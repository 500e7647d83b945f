"""The `synthesize` verb of either pipeline: a simulation's settings become its options."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from jsonargparse import ArgumentParser

from incabin.synthetic.dad import SimulatedDad
from incabin.synthetic.study import SimulatedStudy


def synthesize(
    simulation: type[SimulatedDad | SimulatedStudy],
    described: argparse.ArgumentParser,
    arguments: Sequence[str],
) -> None:
    parser = ArgumentParser(prog=described.prog, description=described.description)
    parser.add_argument("--out", type=Path, required=True, help="A new folder.")
    parser.add_class_arguments(simulation)
    settings = parser.parse_args(list(arguments)).as_dict()
    out = settings.pop("out")
    simulation(**settings).write(out)
    print(f"The synthetic data is in {out}")

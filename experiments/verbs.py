"""The front door of each command: it lists the verbs at once, and turns mistakes into one message."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence

from incabin.io.errors import UserError, is_full_disk

LIGHTNING_VERBS = {
    "fit": "train a model; with no data named, the demo on synthetic data",
    "validate": "score a run on its validation data",
    "test": "score a run on test data, and write metrics.json",
}


def dispatch(
    package: str, description: str, verbs: Mapping[str, str], arguments: Sequence[str] | None
) -> int:
    """Run the module of `package` that is named after the verb. Lightning's verbs share `training`."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(f"python -m {package}", description=description)
    choices = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for verb, summary in verbs.items():
        choices.add_parser(verb, help=summary)
    verb = parser.parse_args(arguments[:1]).verb

    def run() -> int | None:
        if verb in (*LIGHTNING_VERBS, "predict"):
            pipeline = importlib.import_module(f"{package}.pipeline").PIPELINE
            return importlib.import_module("experiments.training").main(pipeline, verb, arguments[1:])
        options = argparse.ArgumentParser(f"{parser.prog} {verb}", description=verbs[verb])
        return importlib.import_module(f"{package}.{verb}").main(options, arguments[1:])

    return guarded(run)


def guarded(command: Callable[[], int | None]) -> int:
    """The command's exit status."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    for name in ("incabin", "experiments", "datamodules"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.INFO)
        logger.handlers = [logging.StreamHandler()]
    try:
        return command() or 0
    except (UserError, OSError) as error:
        print(
            f"Error: {error}{'. Make room, and run the command again.' * is_full_disk(error)}",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def print_scores(title: str, scores: Mapping[str, float], names: Sequence[str], *, synthetic: bool) -> None:
    if lines := [f"  {name:<23}{scores[name]:.3f}" for name in names if name in scores]:
        print(f"{title}{' (synthetic)' if synthetic else ''}:", *lines, sep="\n")

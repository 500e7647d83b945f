"""`distill`: larger models label frames of the recordings, and the `fast` model is trained on them."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.options import positive
from experiments.posture import options as shared


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.allow_abbrev, parser.epilog = False, "Other options, such as --trainer.max_epochs=10, go to fit."
    shared.add_recordings(parser)
    shared.add_models(parser, required=True)
    parser.add_argument(
        "--run", type=Path, required=True, help="the new model's folder; its frames go beside it"
    )
    parser.add_argument("--clusters", type=positive, default=150, metavar="N", help="frames a person; 150")
    parser.add_argument(
        "--test_every",
        type=positive,
        default=500,
        metavar="N",
        help="select's test frames, which are left out; 500",
    )
    options, fit_options = parser.parse_known_args(arguments)

    from experiments import training
    from experiments.lightning_cli import RunCLI
    from experiments.posture.pipeline import PIPELINE
    from experiments.run_folder import RunFolder
    from incabin.io.files import fingerprint
    from incabin.io.provenance import mark_synthetic
    from incabin.posture.observers import ModelObserver
    from incabin.posture.prelabels import images_in, write_prelabels
    from incabin.posture.selection import Selector

    RunFolder(options.run).require_trainable()
    drives, teacher = shared.drives(options), ModelObserver.of_runs(options.model, shared.detector(options))
    # Run folders get passed around, and these frames show faces.
    frames = options.run.resolve().with_name(f"{options.run.resolve().name}-frames")
    selector = Selector(options.clusters, options.test_every, with_tests=False)
    labels = frames / f"labels-{fingerprint(teacher.identity, selector, drives)[:6]}.json"
    fit = [f"--data.annotations={labels}", f"--run={options.run}", *fit_options]
    RunCLI(PIPELINE, "fit", fit)  # A wrong option is named before the frames are labelled.
    if not labels.is_file():
        selector.select(drives, frames)
        if teacher.synthetic:
            mark_synthetic(frames, {"labelled_by": teacher.description})
        write_prelabels(images_in(frames), teacher, labels, for_training=True)
    training.main(PIPELINE, "fit", fit)

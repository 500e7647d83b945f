"""`prepare`: builds `fit`'s frame store, and draws the paper's Fig. 4. It takes `fit`'s options."""

import argparse
from collections.abc import Sequence

from datamodules.activity import ActivityData
from experiments.activity.pipeline import PIPELINE
from experiments.lightning_cli import RunCLI
from experiments.run_folder import RUNS
from incabin.activity.figures import class_distribution
from incabin.io.errors import UserError
from incabin.io.files import write_bytes


def main(_: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    cli = RunCLI(PIPELINE, "prepare", arguments)
    data = cli.datamodule
    assert isinstance(data, ActivityData)
    corpus = data.corpus
    # Both splits are stored in one go, so that all the disk space is checked before any is used.
    corpus.stored(
        ["train", "test"] if corpus.has_test_split else ["train"],
        corpus.sources(data.source_names),
        data.clip,
    )
    data.read_training_data()
    splits = {"training": data.training, "validation": data.validation}
    if corpus.has_test_split:
        splits["test"] = corpus.test_drivers(data.inputs)
    figure = (cli.config.out or RUNS / "prepared") / "class_distribution.png"
    counts = {name: split.frame_counts() for name, split in splits.items()}
    write_bytes(figure, class_distribution(counts, synthetic=data.synthetic))
    for name, split in splits.items():
        print(f"{name}: {sum(counts[name].values()):,} frames of {', '.join(split.subjects)}")
    print(f"The frame store is {corpus.store}, and the class distribution {figure}")
    tracks = [
        track for split in splits.values() for entry in split.recordings for track in entry.tracks.values()
    ]
    if unreadable := sum(len(track.unreadable) for track in tracks):
        raise UserError(
            f"{unreadable} files, named above, are unreadable. Unpack them again, or train without them."
        )

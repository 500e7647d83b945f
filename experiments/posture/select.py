"""`select`: the frames that are worth labelling."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.options import positive, share
from experiments.posture import options as shared


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    shared.add_recordings(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", required=True, help="a new folder, or a selection to add to"
    )
    parser.add_argument("--clusters", type=positive, default=30, metavar="N", help="frames a person; 30")
    parser.add_argument(
        "--test_every", type=positive, default=500, metavar="N", help="every Nth frame tests; 500"
    )
    parser.add_argument("--validation_share", type=share, default=0.2, metavar="SHARE", help="0.2")
    parser.add_argument(
        "--split",
        choices=("people", "frames"),
        default="people",
        help="validate on whole people, or as the paper does",
    )
    parser.add_argument("--seed", type=int, default=0)
    shared.add_models(parser)
    options = parser.parse_args(arguments)

    from incabin.posture.observers import ModelObserver
    from incabin.posture.selection import Selector
    from incabin.posture.selection_page import write_selection_page
    from incabin.posture.splits import SPLITS

    drives = shared.drives(options)
    observer = ModelObserver.of_runs(options.model, shared.detector(options)) if options.model else None
    selector = Selector(
        options.clusters, options.test_every, options.validation_share, options.split, options.seed
    )
    selection = selector.select(drives, options.out, observer)
    write_selection_page(options.out, selection)
    print(", ".join(f"{selection.count(split)} {split}" for split in SPLITS), f"frames are in {options.out}")
    print(f"The plots are in {options.out / 'index.html'}")

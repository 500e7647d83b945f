"""`analyze`: recordings in, a `frames.csv` for each and the report out."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

from experiments.posture import options as shared


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    shared.add_recordings(parser)
    seen_by = parser.add_mutually_exclusive_group(required=True)
    seen_by.add_argument(
        "--annotations", type=Path, metavar="JSON", help="measure from COCO labels, with no model"
    )
    shared.add_models(parser, seen_by)
    parser.add_argument("--out", type=Path, metavar="DIR", required=True)
    parser.add_argument(
        "--method", choices=("surface", "paper"), default="surface", help="paper: its own, to compare"
    )
    parser.add_argument("--video", action="store_true", help="write overlay.mp4 for each recording")
    parser.add_argument(
        "--ply", type=int, nargs="+", default=[], metavar="FRAME", help="write these frames' point clouds"
    )
    shared.add_show_faces(parser)
    options, started_at = parser.parse_args(arguments), time.time()

    from incabin.io.parallel import share_cores_between_stages

    share_cores_between_stages()

    from incabin.posture.analysis import Analyser
    from incabin.posture.observers import LabelObserver, ModelObserver, Observer
    from incabin.posture.study_analysis import analyze_study
    from incabin.runtime.machine import keep_freed_memory

    keep_freed_memory()
    drives = shared.drives(options)
    observer: Observer = (
        ModelObserver.of_runs(options.model, shared.detector(options))
        if options.model
        else LabelObserver(options.annotations)
    )
    analyser = Analyser(observer, options.method, options.show_faces, options.video)
    page, failures = analyze_study(drives, analyser, options.out, options.ply, started_at)
    if page:
        print(f"The page is {page}")
    return 1 if failures else 0

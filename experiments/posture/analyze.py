"""`analyze`: recordings in, a `frames.csv` for each and one page out."""

import argparse
from collections.abc import Sequence
from pathlib import Path


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    parser.add_argument(
        "recordings",
        nargs="+",
        type=Path,
        metavar="RECORDING",
        help=".bag, .db3, RGB-D folder, video, or a folder of them",
    )
    seen_by = parser.add_mutually_exclusive_group(required=True)
    seen_by.add_argument("--model", type=Path, metavar="RUN", help="the folder of a trained model")
    seen_by.add_argument("--annotations", type=Path, metavar="JSON", help="measure from COCO labels instead")
    parser.add_argument(
        "--study", type=Path, metavar="YAML", help="participants, camera rotations and seat points"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True)
    parser.add_argument("--show_faces", action="store_true", help="do not blur the page's pictures")
    options = parser.parse_args(arguments)

    # Imported only now, so that a mistake in the arguments is answered at once.
    from incabin.posture.observers import LabelObserver, ModelObserver
    from incabin.posture.study import Study
    from incabin.posture.study_analysis import analyze_study

    study = Study(options.study) if options.study else None
    observer = ModelObserver(options.model) if options.model else LabelObserver(options.annotations)
    analyses, failures = analyze_study(
        options.recordings, observer, study, options.out, show_faces=options.show_faces
    )
    if analyses:
        print(f"The page is {options.out / 'index.html'}")
    return 1 if failures else 0

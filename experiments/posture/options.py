"""The options that several verbs share. Nothing heavy is imported until they have been parsed."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.options import share

if TYPE_CHECKING:
    from incabin.posture.detectors import Detector
    from incabin.posture.recordings import Drive


def add_recordings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings",
        nargs="+",
        type=Path,
        metavar="RECORDING",
        help=".bag, .db3, RGB-D folder, video, or a folder of them",
    )
    parser.add_argument(
        "--study", type=Path, metavar="YAML", help="participants, camera rotations and seat points"
    )


def drives(options: argparse.Namespace) -> list[Drive]:
    from incabin.posture.recordings import drives_in
    from incabin.posture.study import Study

    return drives_in(options.recordings, Study(options.study) if options.study else None)


def add_models(
    parser: argparse.ArgumentParser,
    choices: argparse._ActionsContainer | None = None,
    *,
    required: bool = False,
) -> None:
    (choices or parser).add_argument(
        "--model",
        nargs="+",
        type=Path,
        metavar="RUN",
        required=required,
        help="one run, or a belt run and a keypoint run",
    )
    group = parser.add_argument_group("the person detector, for a top-down keypoint network")
    group.add_argument(
        "--detector", metavar="NAME", help="fasterrcnn_resnet50_fpn (the default), an mmdet config, or none"
    )
    group.add_argument("--detector_weights", metavar="FILE", help="coco (the default), a file, or null")
    group.add_argument("--least_score", type=share, metavar="SCORE", help="by default 0.9")
    group.add_argument("--least_width_px", type=float, metavar="PX", help="by default 150")


def detector(options: argparse.Namespace) -> Detector:
    from incabin.posture.detectors import Detector

    given: dict[str, Any] = {
        "network": options.detector,
        "weights": options.detector_weights,
        "least_score": options.least_score,
        "least_width_px": options.least_width_px,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if options.detector_weights == "null":
        given["weights"] = None
    return Detector(**given)


def add_show_faces(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--show_faces", action="store_true", help="do not blur the pictures")

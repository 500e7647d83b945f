"""`calibrate`: fills a recording's entry in the study file from points on its empty seat."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.posture import options as shared
from incabin.io.errors import UserError

_LAST_FRAMES = 10


def _pixel(text: str) -> tuple[float, float]:
    try:
        u, v = map(float, text.split(","))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text} is not a pixel, such as 240,410") from error
    return u, v


def _parsed(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    parser.epilog = "With no --seat, a window opens for clicking. Pixels are those of the upright image."
    parser.add_argument("recording", type=Path, metavar="RECORDING")
    parser.add_argument(
        "--study", type=Path, metavar="YAML", default=Path("study.yaml"), help="made if it is missing"
    )
    parser.add_argument(
        "--frame", type=int, metavar="N", help="one that shows the empty seat; by default the last"
    )
    parser.add_argument("--participant", metavar="NAME")
    parser.add_argument(
        "--rotation", type=int, choices=(0, 90, 180, 270), help="clockwise, to turn the images upright"
    )
    parser.add_argument("--seat_side", choices=("left", "right"), help="of the vehicle")
    for name in ("--seat", "--head_restraint"):
        parser.add_argument(
            name,
            type=_pixel,
            nargs="+",
            default=[],
            metavar="U,V",
            help="a mirror pair, or one point on the centre line",
        )
    upright = parser.add_mutually_exclusive_group()
    upright.add_argument(
        "--level", type=_pixel, nargs=2, default=[], metavar="U,V", help="at one height: rear, then front"
    )
    upright.add_argument("--tilt_deg", type=float, metavar="DEGREES", help="or how far the camera looks down")
    parser.add_argument(
        "--fascia_forward_mm", type=float, metavar="MM", help="from the seat point, by tape measure"
    )
    shared.add_show_faces(parser)
    options = parser.parse_args(arguments)
    if max(len(options.seat), len(options.head_restraint)) > 2:
        parser.error("--seat and --head_restraint take one or two points each")
    if options.seat and not options.level and options.tilt_deg is None:
        parser.error("which way is up? Give --level or --tilt_deg")
    if not options.seat and (options.head_restraint or options.level):
        parser.error("points that are given as pixels need --seat too")
    return options


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    options = _parsed(parser, arguments)

    from incabin.io.files import fingerprint, write_bytes
    from incabin.io.provenance import is_synthetic
    from incabin.posture import calibration_view
    from incabin.posture.calibration import Picks, calibration
    from incabin.posture.recordings import Drive
    from incabin.posture.study import Setup, Study
    from incabin.posture.study_editing import update_entry

    path = options.recording
    keys = ("participant", "rotation", "seat_side", "fascia_forward_mm")
    given = {key: value for key in keys if (value := getattr(options, key)) is not None}
    known = Study(options.study).setups if options.study.exists() else {}
    drive = Drive(path, path.stem, known.get(path.resolve(), Setup(path=path)).model_copy(update=given))
    if drive.setup.seat_side is None:
        raise UserError(f"{options.study} does not say on which side {path} was filmed. Give --seat_side.")
    count = len(drive.recording)
    wanted = range(max(0, count - _LAST_FRAMES), count) if options.frame is None else [options.frame]
    whole = [
        (frame.colour, frame.depth)
        for frame in drive.frames(wanted)
        if frame.colour is not None and frame.depth
    ]
    if not whole:
        raise UserError(
            f"{path} has {count} frames, and frame {wanted[-1]} lacks colour or depth. Name another --frame."
        )
    colour, depth = whole[-1]

    picks = Picks(options.seat, options.head_restraint, options.level)
    if not options.seat:
        picks = calibration_view.clicked(colour, with_level=options.tilt_deg is None)
    setup = update_entry(options.study, path, given | calibration(picks, depth, options.tilt_deg))
    picture = options.study.with_name(f"calibration-{path.stem}-{fingerprint(setup.path.as_posix())[:4]}.png")
    write_bytes(
        picture,
        calibration_view.check_picture(
            colour, depth, picks, setup, show_faces=options.show_faces, synthetic=is_synthetic(path)
        ),
    )
    print(f"{options.study} has the calibration. Check it in {picture}")

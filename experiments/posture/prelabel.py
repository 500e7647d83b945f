"""`prelabel`: a model's labels, for a person to correct."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.posture import options as shared
from incabin.io.errors import UserError


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="what `select` wrote, or any folder of upright images"
    )
    labelled_by = parser.add_mutually_exclusive_group(required=True)
    labelled_by.add_argument(
        "--stock", metavar="NETWORK", help="a COCO pose model: hrnet_w32, hrnet_w48 or an mmpose config"
    )
    shared.add_models(parser, labelled_by)
    parser.add_argument(
        "--weights", default="coco", metavar="FILE", help="of the stock model; by default its published ones"
    )
    parser.add_argument(
        "--tool", choices=("cvat", "coco-annotator"), default="cvat", help="which will import the labels"
    )
    parser.add_argument("--labelled", type=Path, metavar="JSON", help="leave out the images of these labels")
    parser.add_argument("--out", type=Path, metavar="JSON", help="by default DIR/prelabels.json")
    options = parser.parse_args(arguments)
    out = options.out or options.folder / "prelabels.json"
    if out.exists():
        raise UserError(f"{out} exists, and may hold corrections. Name another file with --out.")

    from incabin.io.files import sole_writer_of
    from incabin.posture.annotations import read_annotations
    from incabin.posture.keypoint_model import KeypointModel
    from incabin.posture.observers import ModelObserver
    from incabin.posture.prelabels import images_in, write_prelabels
    from incabin.runtime.fast_path import accelerated
    from incabin.runtime.machine import best_device

    done = (
        {image.path.resolve() for image in read_annotations(options.labelled)} if options.labelled else set()
    )
    images = [image for image in images_in(options.folder) if image.resolve() not in done]
    if not images:
        raise UserError(f"{options.folder} holds no image to label. Run `select` first.")
    if options.model:
        observer = ModelObserver.of_runs(options.model, shared.detector(options))
    else:
        stock = KeypointModel.started(options.stock, None if options.weights == "null" else options.weights)
        models, description = [accelerated(stock, best_device())], f"the stock model {options.stock}"
        observer = ModelObserver(models, shared.detector(options), description, options.stock)
    with sole_writer_of(out):
        write_prelabels(images, observer, out, bare_names=options.tool == "coco-annotator")
    print(f"Labels of {len(images)} images, for --tool {options.tool}, are in {out}")

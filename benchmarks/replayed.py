"""`analyze` with untrained networks. Each runs in full, and then the labels take the place of its answer.

    python -m benchmarks.replayed STUDY tracked|peer ARGUMENTS…

So the tracker and the geometry have as much to do as with trained ones. `peer` is the fastest other way
that we know: RTMDet-nano on every fifth frame, here on our reader, runtime and geometry.
"""

# ruff: noqa: E402 - as in `analyze`, the threads' policy is set before NumPy and PyTorch are imported.
from incabin.io.parallel import share_cores_between_stages

share_cores_between_stages()

import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from experiments.posture.__main__ import main
from incabin.io.images import resize
from incabin.posture import openmmlab
from incabin.posture.annotations import read_annotations
from incabin.posture.belt_model import BeltModel
from incabin.posture.detectors import Detect, Detector
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.recordings import open_recording
from incabin.posture.sighting import Sighting
from incabin.posture.tracking import Track, untracked
from incabin.runtime.fast_path import accelerated, heavy

study, mode, *arguments = sys.argv[1:]


def mark(image: np.ndarray) -> bytes:
    return image[::97, ::97].tobytes()


frames = open_recording(Path(study, "realsense/p01.db3")).frames()
LABELS = dict(
    zip(
        (mark(f.upright(90).colour) for f in frames), read_annotations(Path(study, "test.json")), strict=False
    )
)
TRUTH = {key: Sighting.of_labels(labels, labels.size) for key, labels in LABELS.items()}


def replaying(look: Callable[..., list[Sighting]]) -> Callable[..., list[Sighting]]:
    return lambda model, images, *boxes: [
        TRUTH[mark(image)]._replace(box=seen.box)
        for image, seen in zip(images, look(model, images, *boxes), strict=True)
    ]


def true_boxes(image: np.ndarray) -> np.ndarray:
    return np.reshape([[*person.box, 1] for person in LABELS[mark(image)].people], (-1, 5))


class RTMDetNano(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = openmmlab.read_config("rtmdet_nano_320-8xb32_coco-person")[0]
        self.network = openmmlab.module("mmdet.apis").init_detector(config, palette="coco", device="cpu")

    @heavy
    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        scores, boxes = self.network(images.permute(0, 3, 1, 2) / 255, mode="tensor")
        return *scores, *boxes


def load(detector: Detector, device: torch.device, real: Any = Detector.load) -> Detect:
    if mode == "tracked":
        detect = real(detector, device)
        return lambda image: (detect(image), true_boxes(image))[1]
    nano, calls = accelerated(RTMDetNano(), device), count()

    def every_fifth(image: np.ndarray) -> np.ndarray:
        if next(calls) % 5 == 0:
            nano(torch.from_numpy(resize(image, 320, 320))[None].to(device))
        return true_boxes(image)

    return every_fifth


KeypointModel.look, BeltModel.look, Detector.load = (
    replaying(KeypointModel.look),
    replaying(BeltModel.look),
    load,
)
if mode == "peer":
    Track.follow = lambda track, image: untracked(track.model, track.detect, image)
sys.exit(main(["analyze", *arguments, "--detector_weights=null"]))

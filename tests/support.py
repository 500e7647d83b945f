"""Runs the real entry points, as users do."""

import json
import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd
import torch

from experiments.activity.__main__ import main as activity_main
from experiments.posture.__main__ import main as posture_main
from incabin.activity.network import ActivityModel
from incabin.activity.spec import ActivitySpec, Architecture, ClipShape, Inputs, Source
from incabin.io.images import write_image
from incabin.posture.base_model import Inputs as PostureInputs
from incabin.posture.occupant_model import OccupantModel, OccupantSpec
from incabin.posture.skeleton import KEYPOINTS

QUIET = ["--trainer.enable_progress_bar=false", "--trainer.accelerator=cpu"]
TINY = [
    *QUIET,
    "--preset=demo",
    "--model.backbone=test_resnet",
    "--model.backbone_stride=16",
    "--model.weights=null",
    "--model.grid=2",
    "--data.least_epoch_clips=0",
]
BRIEF = [*TINY, "--trainer.max_epochs=1", "--trainer.limit_train_batches=8", "--data.size=[32,32]"]


def activity(*arguments):
    return activity_main([str(argument) for argument in arguments])


def posture(*arguments):
    return posture_main([str(argument) for argument in arguments])


def command(module, *arguments):
    return [sys.executable, "-m", module, *map(str, arguments)]


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def loss_fell(run, name, to):
    losses = pd.read_csv(next(run.glob("logs/fit/*/metrics.csv")))[name].dropna()
    return losses[-5:].mean() < to * losses[:5].mean()


def write_frames(folder, numbers, *, shape=(12, 16), dtype=np.uint8, scale=1, suffix="png"):
    """Each frame is filled with its own number."""
    for number in numbers:
        write_image(folder / f"img_{number}.{suffix}", np.full(shape, number * scale, dtype))


def activity_spec(sources=("front_IR", "front_depth", "top_IR"), frames=4, size=32, **changes):
    design = {
        "backbone": "test_resnet",
        "backbone_stride": 16,
        "shared_backbone": True,
        "grid": 2,
        "width": 32,
        "fusion": "mhsa",
        "fusion_steps": 1,
        "mask_ratio": 0.0,
        "dropout": 0.0,
    }
    classes = ("normal_driving", "drinking", "reading")
    cameras = tuple(Source(name, 1, 8, 100.0, 50.0) for name in sources)
    inputs = Inputs(cameras, ClipShape(size, size, frames, 2, 1), classes, classes, 45.0, ("a",), False)
    return ActivitySpec(Architecture(**design | changes), inputs)


def untrained_activity_run(folder, spec):
    """With random weights, whose answers depend strongly on the frames."""
    torch.manual_seed(0)
    model = ActivityModel(spec)
    for name, parameter in model.named_parameters():
        if "motion" in name or "classifier" in name:
            torch.nn.init.normal_(parameter, std=0.1 if parameter.ndim > 1 else 1)
    model.save(Path(folder))
    return folder


def untrained_posture_run(folder):
    torch.manual_seed(0)
    inputs = PostureInputs((424, 240), KEYPOINTS, True, False, True, ())
    OccupantModel(OccupantSpec("test_resnet", 16, (96, 64), inputs, keypoint_threshold=0)).save(Path(folder))
    return folder


def write_video(path, greys, *, rate=30, options=None, dropped=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream("mpeg4", rate, width=64, height=48, options={"qmax": "2"})
        for number, grey in enumerate(greys):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), grey, np.uint8))
            frame.pts = number
            if number not in dropped:
                container.mux(stream.encode(frame))
        container.mux(stream.encode())


def overfit_hrnet(real, network, steps):
    """The keypoint AP on four of COCO's people, after training on them alone."""
    folder = real / "coco_people"
    labels = json.loads((folder / "person_keypoints.json").read_text())
    clearest = sorted(labels["annotations"], key=lambda person: -person["num_keypoints"])
    people = list({person["image_id"]: person for person in clearest[:12]}.values())[:5]
    images = {
        image["id"]: image | {"file_name": str(folder / "images" / image["file_name"])}
        for image in labels["images"]
    }
    for name, chosen in (("five.json", people), ("trained.json", [*people[:2], *people[3:]])):
        part = {"annotations": chosen, "images": [images[person["image_id"]] for person in chosen]}
        Path(name).write_text(json.dumps(labels | part))
    model = [
        f"--model.network={network}",
        "--model.weights=null",
        "--model.size=[128,96]",
        "--model.flip_test=false",
    ]
    still = ["--data.augmentation", '{"flip": false, "rotation_deg": 0, "zoom": 0, "half_body": 0}']
    length = ["--data.batch_size=4", f"--data.least_epoch_images={4 * steps}", "--trainer.max_epochs=1"]
    settings = ["--preset=paper-keypoints", *model, *still, *length, "--model.detector.network=none", *QUIET]
    assert posture("fit", "--data.annotations=five.json", *settings, "--run=run") == 0
    assert posture("test", "--run=run", "--data.test_annotations=trained.json", *QUIET) == 0
    return metrics(Path("run"))["keypoint_ap"]

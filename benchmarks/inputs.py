"""Long inputs, made by repeating simulated frames, and untrained models of the papers' full size."""

import json
import sys
from dataclasses import fields, replace
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from incabin.activity.batches import Clips
from incabin.activity.layout import DAD_SOURCES
from incabin.activity.network import ActivityModel
from incabin.activity.spec import ActivitySpec, Architecture, ClipShape, Source
from incabin.activity.spec import Inputs as ActivityInputs
from incabin.io.documents import read_yaml, write_yaml
from incabin.io.files import atomic
from incabin.posture.base_model import Inputs
from incabin.posture.belt_model import BeltModel, BeltSpec
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.realsense import RealSenseFile
from incabin.posture.skeleton import KEYPOINTS
from incabin.runtime.int8 import recorded_ranges
from incabin.synthetic.activities import SEEN
from incabin.synthetic.realsense_file import RealSenseWriter

FAST_PRESET = Path(__file__).parents[1] / "experiments/activity/presets/fast.yaml"
RTMPOSE = "rtmpose-m_8xb256-420e_coco-256x192"


def db3(study: str, frames: str, name: str) -> None:
    """The study's first drive over and over, uncompressed, with a study file of its own."""
    camera = json.loads(Path(study, "p01/intrinsic.json").read_text())
    focal_px, *_, centre_x, centre_y, _ = camera["intrinsic_matrix"]
    lens = SimpleNamespace(**camera, focal_px=focal_px, centre_px=(centre_x, centre_y))
    drive = islice(RealSenseFile(Path(study, "realsense/p01.db3")).frames(), int(frames))
    writer = RealSenseWriter(Path(f"{name}.db3"), lens, camera["fps"], compressed=False)
    for frame in islice(cycle(drive), int(frames)):
        writer.add(np.rot90(frame.depth.raw, -1), np.rot90(frame.colour, -1))
    writer.close()
    setup = read_yaml(Path(study, "study.yaml"))["recordings"][1]
    write_yaml(Path(f"{name}.yaml"), {"recordings": [setup | {"path": f"{Path(name).name}.db3"}]})


def drive(recording: str, frames: str, name: str) -> None:
    """An activity recording over and over."""
    with atomic(Path(name)) as folder:
        for source in Path(recording).iterdir():
            (place := folder / "driver/drive" / source.name).mkdir(parents=True)
            count = len(list(source.iterdir()))
            for frame in range(int(frames)):
                (place / f"img_{frame}.png").hardlink_to(source / f"img_{frame % count}.png")


@torch.no_grad()
def untrained(folder: str) -> None:
    """Their published weights are not needed for timing. They run in int8, as they do where that is safe."""
    torch.manual_seed(0)
    taught = Inputs((848, 480), KEYPOINTS, True, False, True, ())
    sources = tuple(Source(name, 1, 8, 100, 50) for name in DAD_SOURCES)
    inputs = ActivityInputs(sources, ClipShape(112, 112, 8, 4, 2), (*SEEN,), (*SEEN,), 45, (), True)
    frames = {source.name: 255 * torch.rand(8, 1, 112, 112) for source in inputs.sources}
    image, box = (
        np.random.default_rng(0).integers(0, 255, (848, 480, 3), np.uint8),
        np.array([0, 0, 480, 848]),
    )
    paper = Architecture("r3d_18", 16, False, 2, 512, "mhsa", 1, 0, 0.5)
    models = {
        "activity-paper": (
            ActivityModel(ActivitySpec(paper, inputs)),
            lambda model: model(Clips(frames, torch.arange(8)[None], torch.ones(1, 4, dtype=torch.bool))),
        ),
        "belt": (
            BeltModel(BeltSpec("resnet101", 0.25, (224, 224), replace(taught, keypoints=()))),
            lambda model: model.look([image]),
        ),
    } | {
        name: (
            KeypointModel.started(network, None, flip_test=False, inputs=taught),
            lambda model: model.look([image], [box]),
        )
        for name, network in (("hrnet", "hrnet_w32"), ("rtmpose", RTMPOSE))
    }
    fast = read_yaml(FAST_PRESET)
    design = Architecture(**{field.name: fast["model"].get(field.name, 1) for field in fields(Architecture)})
    clip = ClipShape(
        *fast["data"]["size"], *(fast["data"][key] for key in ("frames", "stride", "frame_step"))
    )
    with atomic(Path(folder)) as draft:
        ActivityModel(ActivitySpec(design, replace(inputs, clip=clip))).save(draft / "activity-fast")
        for name, (model, run) in models.items():
            with recorded_ranges(model.eval()) as model.int8_ranges:
                run(model)
            model.save(draft / name)


if __name__ == "__main__":
    {"db3": db3, "drive": drive, "untrained": untrained}[sys.argv[1]](*sys.argv[2:])

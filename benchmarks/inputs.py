"""Long inputs, made by repeating simulated frames, and untrained models of the papers' full size."""

import json
import shutil
import sys
from dataclasses import fields, replace
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch

from incabin.activity.batches import Clips
from incabin.activity.layout import DAD_SOURCES
from incabin.activity.network import ActivityModel
from incabin.activity.spec import ActivitySpec, Architecture, ClipShape, Source
from incabin.activity.spec import Inputs as ActivityInputs
from incabin.io.documents import read_yaml, write_yaml
from incabin.io.files import atomic, visible_names
from incabin.posture.base_model import Inputs
from incabin.posture.belt_model import BeltModel, BeltSpec
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.realsense import RealSenseFile
from incabin.posture.results import FRAMES_FILE, Results
from incabin.posture.rgbd_folder import COLOUR_FOLDER, DEPTH_FOLDER, INTRINSIC_FILE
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
            _repeat(source, int(frames), folder / "driver/drive" / source.name)


def rgbd(recording: str, frames: str, name: str) -> None:
    for stream in (COLOUR_FOLDER, DEPTH_FOLDER):
        _repeat(Path(recording, stream), int(frames), Path(name, stream))
    shutil.copy(Path(recording, INTRINSIC_FILE), name)


def _repeat(images: Path, frames: int, folder: Path) -> None:
    folder.mkdir(parents=True)
    for frame, image in enumerate(islice(cycle(visible_names(images)), frames)):
        (folder / f"img_{frame}{Path(image).suffix}").hardlink_to(images / image)


def predictions(frames: str, folder: str) -> None:
    """With their labels, for as many recordings as DAD's test set has."""
    numbers = range(int(frames))
    with Path(folder, "labels.csv").open("w") as labels, Path(folder, "predictions.csv").open("w") as rows:
        print("subject,recording,frame,p_normal_driving,p_drinking", file=rows)
        for name in (f"val{n // 6},rec{n % 6}" for n in range(36)):
            for n in numbers[::100]:
                print(name, n, n + 99, "drinking" if n % 300 else "N", sep=",", file=labels)
            rows.writelines(f"{name},{n},{n % 997 / 997},{1 - n % 997 / 997}\n" for n in numbers)


def results(analysed: str, frames: str, name: str) -> None:
    """One recording's, over and over, for as many people as the posture paper has."""
    table, numbers = pd.read_csv(Path(analysed, FRAMES_FILE)), np.arange(int(frames))
    table = table.iloc[numbers % len(table)].assign(frame=numbers, time_s=numbers / 3)
    text = table.to_csv(index=False)
    for person in (f"p{n:02}" for n in range(11)):
        copy = Results.read(shutil.copytree(analysed, Path(name, person)))
        (copy.folder / FRAMES_FILE).write_text(text)
        copy.about.recording = Path(person)
        copy.about.setup = copy.about.setup.model_copy(update={"participant": person})
        copy.write()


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
    design = design.suited_to(len(sources), affordable_members=1)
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
    makers = (db3, drive, rgbd, predictions, results, untrained)
    {make.__name__: make for make in makers}[sys.argv[1]](*sys.argv[2:])

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from incabin.activity.monitor import Monitor
from incabin.activity.network import ActivityModel
from incabin.io.images import resize
from incabin.posture.base_model import Inputs
from incabin.posture.belt_model import BeltModel, BeltSpec
from incabin.posture.occupant_model import OccupantModel, OccupantSpec
from incabin.runtime import export
from tests.support import activity, activity_spec, posture

INPUTS = Inputs((212, 120), ("nose", "upper_sternum"), True, True, False, ())


@pytest.mark.parametrize("to", [(20, 33), (90, 70), (30, 60)])
def test_resizing_in_the_graph_is_opencvs(to):
    picture = np.random.default_rng(0).random((47, 53), np.float32)
    assert export.Resize(picture.shape, to)(torch.from_numpy(picture)).numpy() == pytest.approx(
        resize(picture, *to), abs=1e-4
    )


def test_an_exported_activity_model_answers_raw_frames_as_the_monitor_does_with_a_source_absent():
    torch.manual_seed(0)
    ActivityModel(activity_spec()).save(Path("run"))
    assert activity("export", "--model=run", "--size", 50, 70) == 0
    frames = np.random.default_rng(0).integers(0, 255, (7, 10, 14), np.uint8).repeat(5, 1).repeat(5, 2)
    monitor = Monitor("run", decide_every=6)
    reading = [monitor.step({"front_IR": frame, "top_IR": 255 - frame}) for frame in frames][-1]
    clip = frames[::2, ..., None]
    inputs = {
        "present": np.array([True, False, True]),
        "front_IR": clip,
        "front_depth": 0 * clip,
        "top_IR": 255 - clip,
    }
    probabilities, _ = onnxruntime.InferenceSession("run/model.onnx").run(None, inputs)
    assert probabilities == pytest.approx(reading.probabilities, abs=0.01)
    assert str(Path(__file__).parents[1]).encode() not in Path("run/model.onnx").read_bytes()


@pytest.mark.parametrize(
    "build",
    [
        lambda: OccupantModel(OccupantSpec("test_resnet", 16, (96, 64), INPUTS)),
        lambda: BeltModel(
            BeltSpec("test_resnet", 0, (64, 64), replace(INPUTS, keypoints=(), empty_seats=False))
        ),
    ],
)
def test_an_exported_posture_model_takes_whole_images(build):
    torch.manual_seed(0)
    (model := build().eval()).save(Path("run"))
    assert posture("export", "--model=run") == 0
    image = export.sample_picture((212, 120, 3), 100, 80, "uint8", seed=7)
    belt, *_ = onnxruntime.InferenceSession("run/model.onnx").run(None, {"image": image})
    assert (belt == model.look([image])[0].belt).mean() > 0.995


def test_an_export_that_differs_is_not_written(monkeypatch, capsys):
    monkeypatch.setattr(export.Resize, "forward", lambda self, planes: 3 * self.down @ planes @ self.across.T)
    torch.manual_seed(0)
    OccupantModel(OccupantSpec("test_resnet", 16, (64, 64), INPUTS)).save(Path("run"))
    assert posture("export", "--model=run") == 1
    assert "differs from PyTorch" in capsys.readouterr().err
    assert not Path("run/model.onnx").exists()

"""The parts that `fit`, `validate`, `test` and `predict` put together for posture."""

from pathlib import Path

from callbacks.posture_scores import PostureScores
from datamodules.posture import PostureData
from experiments.demo_data import posture_demo_data
from experiments.lightning_cli import Pipeline
from incabin.posture.belt_model import BeltModel
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.occupant_model import OccupantModel
from incabin.posture.scoring import HEADLINE
from lightning_modules.belt import Belt
from lightning_modules.keypoints import Keypoints
from lightning_modules.occupant import Occupant


def _demo_labels() -> dict[str, Path]:
    study = posture_demo_data()
    return {"data.annotations": study / "train.json", "data.test_annotations": study / "test.json"}


PIPELINE = Pipeline(
    name="posture",
    modules={OccupantModel: Occupant, BeltModel: Belt, KeypointModel: Keypoints},
    data=PostureData,
    presets=Path(__file__).with_name("presets"),
    data_keys=("data.annotations", "data.test_annotations", "data.study"),
    demo_data=_demo_labels,
    callbacks=lambda out: [PostureScores(out)],
    headline=HEADLINE,
)

"""The parts that `fit`, `validate`, `test` and `predict` put together for driver activity."""

from pathlib import Path

from callbacks.activity_scores import ActivityScores
from callbacks.moving_averages import MovingAverages
from callbacks.source_collapse import SourceCollapse
from datamodules.activity import ActivityData
from experiments.activity.finishing import finish
from experiments.demo_data import DEMO_FRAME_RATE, activity_demo_data
from experiments.lightning_cli import Pipeline
from incabin.activity.network import ActivityModel
from incabin.activity.scoring import HEADLINE
from lightning_modules.activity import SuMoCo

PIPELINE = Pipeline(
    name="activity",
    modules={ActivityModel: SuMoCo},
    data=ActivityData,
    presets=Path(__file__).with_name("presets"),
    data_keys=("data.root", "data.labels"),
    demo_data=lambda: {"data.root": activity_demo_data(), "data.frame_rate": DEMO_FRAME_RATE},
    callbacks=lambda out: [MovingAverages(), ActivityScores(out), SourceCollapse()],
    headline=(*HEADLINE, "events_found", "detection_delay_s", "false_alarms_per_hour"),
    fixed_keys=tuple(
        f"data.{key}"
        for key in ("sources", "normal_class", "binary", "size", "frame_step", "frames", "stride")
    ),
    after_fit=finish,
)

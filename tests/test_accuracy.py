"""`make verify`: the accuracy targets, with the default presets."""

import subprocess
import tarfile

import numpy as np
import pandas as pd
import pytest

from incabin.posture.columns import HEAD_COLUMNS, TORSO_COLUMNS
from incabin.synthetic.activities import NORMAL, SEEN
from incabin.synthetic.dad import SimulatedDad
from incabin.synthetic.study import SimulatedStudy
from incabin.synthetic.truth import Checked
from tests.support import activity, command, metrics, overfit_hrnet, posture

pytestmark = pytest.mark.verify


def test_real_drivers_from_a_side_camera(real, tmp_path):
    with tarfile.open(real / "side_camera.tar.gz") as archive:
        archive.extractall(filter="data")
    assert activity("fit", "--data.root", "side_camera", "--run", "run") == 0
    assert activity("test", "--run", "run") == 0
    assert metrics(tmp_path / "run")["map_macro"] >= 0.92


AT_A_QUARTER_OF_DADS_RATE = [
    "--data.frame_rate=11.25",
    "--data.stride=1",
    "--data.decide_every=2",
    "--data.validate_every=2",
]
FAST = ["--data.size=[72,96]", "--data.augmentation.shortest_stride=1"]
REDUCED_3D = [
    *("--preset=paper", "--model.weights=null", "--model.width=128", "--model.dropout=0.1"),
    *("--model.queue_size=null", "--model.momentum=null", "--model.restart_epochs=null"),
    *("--data.size=[36,48]", "--data.frame_step=1", "--trainer.max_epochs=6"),
]
SHOWN_BY = {
    "top_IR+top_depth": set(SEEN) - {NORMAL, "talking_with_passenger"},
    "front_IR+front_depth": set(SEEN) - {NORMAL, "adjusting_radio", "messaging_left", "messaging_right"},
}


def test_the_fast_model_and_its_monitor_on_new_drivers(tmp_path):
    small = {"frame_rate": 11.25, "size": (72, 96)}
    SimulatedDad(1, 40, 0, normal_recordings=4, seconds=4.5, **small).write(tmp_path / "train")
    SimulatedDad(6, 0, 10, **small).write(tmp_path / "short")
    SimulatedDad(6, 0, 10, attentive_seconds=450, **small).write(tmp_path / "long")

    def scores(run, data):
        assert activity("test", "--run", run, "--data.root", data) == 0
        return metrics(tmp_path / run)

    def lost_without(view, scores):
        return np.mean(
            [scores[f"ap_class_{n}"] - scores[f"ap_class_{n}_with_{view}"] for n in SHOWN_BY[view]]
        )

    runs = {"3d": REDUCED_3D} | {f"fast{seed}": [*FAST, f"--seed_everything={seed}"] for seed in range(3)}
    for run, settings in runs.items():
        assert activity("fit", "--data.root=train", "--run", run, *settings, *AT_A_QUARTER_OF_DADS_RATE) == 0
    reference, *seeds = (scores(run, "short") for run in runs)
    fast = pd.DataFrame(seeds).mean()
    assert fast["map_macro"] >= reference["map_macro"] - 0.01
    for view in SHOWN_BY:
        assert lost_without(view, fast) <= max(0.01, lost_without(view, reference) / 2)
    monitor = pd.DataFrame(scores(run, "long") for run in runs if run != "3d").mean()
    assert monitor["normal_driving_hours"] >= 1.5
    assert monitor["false_alarms_per_hour"] <= 2
    assert monitor["events_found"] >= 0.95
    assert monitor["detection_delay_s"] <= 1
    assert monitor["auc_roc_unseen_monitor"] >= 0.95


def test_a_real_belt_in_a_cabin_video(real, tmp_path):
    folder = real / "cabin_video"
    assert posture("fit", "--data.annotations", folder / "train.json", "--run", "run") == 0
    assert posture("test", "--run", "run", "--data.test_annotations", folder / "test.json") == 0
    assert metrics(tmp_path / "run")["belt_iou"] >= 0.85
    assert posture("analyze", folder / "drive.mp4", "--model", "run", "--out", "out") == 0
    states = pd.read_csv("out/drive/frames.csv")["belt_state"]
    assert states[:123].isin(["neck", "mid_shoulder", "off_shoulder", "worn"]).all()
    assert (states[139:] == "none").all()


def simulated(folder, **settings):
    SimulatedStudy(**settings).write(folder)
    return folder


def test_new_people_from_340_labelled_frames(tmp_path):
    study = simulated(tmp_path / "study", training_people=34, training_frames=10, test_people=0)
    unseen = simulated(tmp_path / "unseen", seed=2, training_people=0, test_people=10, test_frames=60)
    assert posture("fit", "--data.annotations", study / "train.json", "--run", "run") == 0
    assert posture("test", "--run", "run", "--data.test_annotations", unseen / "test.json") == 0
    scores = metrics(tmp_path / "run")
    assert scores["belt_iou"] >= 0.85
    for name in ("left_eye", "right_eye", "left_shoulder", "right_shoulder", "upper_sternum"):
        assert scores[f"error_3d_{name}_mm"] <= 8, name


def test_a_study_of_new_people_from_labels_and_from_the_model(tmp_path):
    study = simulated(tmp_path / "study", training_people=150, training_frames=10, test_people=0)
    unseen = simulated(tmp_path / "unseen", seed=2, training_people=0, test_people=10, test_frames=60)
    length = ["--trainer.max_epochs=17", "--data.validation_share=0.05"]
    assert posture("fit", "--data.annotations", study / "train.json", "--run", "run", *length) == 0
    for out, seen_by in (("labels", ["--annotations", unseen / "test.json"]), ("model", ["--model", "run"])):
        assert posture("analyze", unseen, *seen_by, "--study", unseen / "study.yaml", "--out", out) == 0
        checked = Checked.of(tmp_path / out, sorted(unseen.glob("p*")))
        for column in (*TORSO_COLUMNS, *HEAD_COLUMNS, "belt_shoulder_distance_mm", "shoulder_belt_score_mm"):
            assert checked.errors(column).median() <= (3 if out == "labels" else 8), column
            assert out == "labels" or checked.errors(column).quantile(0.95) <= 20, column
            assert checked.coverage(column) >= (0.98 if "belt" in column else 0.99), column
        empty = checked.measured[checked.truth["status"] == "no_occupant"]
        assert empty[["torso_up_mm", "head_up_mm"]].notna().mean().max() <= 0.005
        assert checked.belt_state_agreement() >= 0.97
        assert checked.missed_episodes(tmp_path / out) == 0


def test_the_papers_hrnet_overfits_a_few_real_people(real):
    assert overfit_hrnet(real, "hrnet_w32", steps=120) > 0.8


def test_the_demo(tmp_path):
    printed = subprocess.check_output(command("experiments.demo"), text=True)
    assert printed.splitlines()[-1] == str(tmp_path / "runs/demo/index.html")
    assert metrics(tmp_path / "runs/demo/activity")["map_macro"] >= 0.6
    assert metrics(tmp_path / "runs/demo/posture")["belt_iou"] >= 0.6


def swept(name):
    subprocess.run(command("experiments.sweep", name), check=True)
    return pd.read_csv(f"runs/{name}/results.csv")


def test_masking_helps_when_sources_are_lost_and_four_sources_beat_one():
    ratios = swept("ablation-mask-ratio").set_index("mask_ratio")
    for lost in ("auc_roc_lost_2", "auc_roc_lost_3", "map_macro_lost_2", "map_macro_lost_3"):
        assert ratios[lost][0.9] > ratios[lost][0.0]
    sources = swept("ablation-sources")
    for score in ("map_macro", "auc_roc", "auc_roc_seen"):
        assert sources[score].iloc[-1] > sources[score][:4].max(), score

"""`make verify`: the accuracy targets, with the default presets."""

import subprocess
import tarfile

import pandas as pd
import pytest

from tests.support import activity, command, metrics, posture

pytestmark = pytest.mark.verify


def test_real_drivers_from_a_side_camera(real, tmp_path):
    with tarfile.open(real / "side_camera.tar.gz") as archive:
        archive.extractall(filter="data")
    assert activity("fit", "--data.root", "side_camera", "--run", "run") == 0
    assert activity("test", "--run", "run") == 0
    assert metrics(tmp_path / "run")["map_macro"] >= 0.80


def test_a_real_belt_in_a_cabin_video(real, tmp_path):
    folder = real / "cabin_video"
    assert posture("fit", "--data.annotations", folder / "train.json", "--run", "run") == 0
    assert posture("test", "--run", "run", "--data.test_annotations", folder / "test.json") == 0
    assert metrics(tmp_path / "run")["belt_iou"] >= 0.85
    assert posture("analyze", folder / "drive.mp4", "--model", "run", "--out", "out") == 0
    states = pd.read_csv("out/drive/frames.csv")["belt_state"]
    assert states[:123].isin(["neck", "mid_shoulder", "off_shoulder", "worn"]).all()
    assert (states[139:] == "none").all()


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
    beaten = {score: sources[score].iloc[-1] > sources[score][:4].max() for score in sources.filter(like="_")}
    assert beaten["map_macro"]
    assert beaten["auc_roc_seen"]
    if not beaten["auc_roc"]:
        pytest.xfail("With unseen activities in, one source detects better; docs/results.md says why.")

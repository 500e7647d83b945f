"""What any release has stored must open. Each archive here is from `store_sample.py` of its day."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from incabin.activity.frame_store import read_track
from incabin.io.documents import read_metrics
from incabin.io.images import read_image
from incabin.runtime.machine import has_fast_bfloat16
from tests.support import QUIET, activity, posture

SAMPLES = sorted(Path(__file__).parent.glob("*.zip"))
RECORDING = ["study/p03", "--study=study/study.yaml"]


@pytest.fixture(autouse=True, params=SAMPLES, ids=lambda path: path.stem)
def sample(request, in_scratch_folder, monkeypatch):
    shutil.unpack_archive(request.param)
    if has_fast_bfloat16(torch.device("cpu")):
        monkeypatch.setenv("INCABIN_PLAIN", "1")


def assert_same_table(new, stored, tolerance):
    stored = pd.read_csv(stored)
    pd.testing.assert_frame_equal(pd.read_csv(new)[stored.columns], stored, rtol=0, atol=tolerance)


def test_an_activity_run_gives_its_stored_predictions_and_scores():
    assert activity("test", "--run=activity", "--data.root=dad", "--out=out", *QUIET) == 0
    assert_same_table("out/predictions.csv", "activity/predictions.csv", 1e-3)
    assert read_metrics(Path("out"))["accuracy"] == pytest.approx(read_metrics(Path("activity"))["accuracy"])


def test_a_posture_run_gives_its_stored_keypoints():
    labels = "--data.test_annotations=study/test.json"
    assert posture("predict", "--run=posture", labels, "--out=out", *QUIET) == 0
    new, stored = (pd.read_csv(f"{run}/predictions.csv").filter(like="_score") for run in ("out", "posture"))
    assert stored.notna().any(axis=None)
    pd.testing.assert_frame_equal(new, stored, atol=1e-3)


def test_a_frame_store_holds_its_frames():
    firsts = [np.load(read_track(file).pixels)[0, 0].tolist() for file in Path("store").glob("*.npy")]
    assert sorted(firsts) == sorted(read_image(file).tolist() for file in Path("dad").rglob("img_0.png"))


def test_a_study_file_gives_its_stored_measurements():
    assert posture("analyze", *RECORDING, "--annotations=study/test.json", "--out=out") == 0
    new, stored = (pd.read_csv(f"{out}/p03/frames.csv")["torso_forward_mm"] for out in ("out", "results"))
    assert (new - stored).abs().max() < 5


def test_results_are_reported_again():
    stored = shutil.copy("results/coverage.csv", ".")
    assert posture("report", "results") == 0
    assert_same_table("results/coverage.csv", stored, 1e-9)
    assert "data:image/jpeg" in Path("results/index.html").read_text()

import json
import shutil

import pandas as pd
import pytest

from tests.support import QUIET, activity, metrics, posture, write_video


@pytest.fixture(scope="module")
def run(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("posture") / "run"
    labels = ["--data.annotations", study / "train.json", "--data.test_annotations", study / "test.json"]
    small = [
        "--preset=demo",
        "--model.encoder=test_resnet",
        "--model.weights=null",
        "--model.decoder_width=32",
        "--model.input_pixels=15000",
    ]
    length = [
        "--trainer.max_epochs=6",
        "--data.least_epoch_images=240",
        "--model.learning_rate=3e-3",
        "--model.decoder_rate_factor=3",
    ]
    assert posture("fit", *labels, "--run", folder, *small, *length, *QUIET) == 0
    assert posture("test", "--run", folder, *QUIET) == 0
    return folder


def test_training_learns_what_holds_for_other_people(run):
    scores = metrics(run)
    assert scores["synthetic"] is True
    assert scores["belt_iou"] > 0.2
    assert scores["mks_upper_sternum"] > 0.6


def test_a_moved_model_analyses_each_kind_of_recording(run, study, tmp_path):
    (tmp_path / "moved").mkdir()
    for name in ("model.json", "model.safetensors"):
        shutil.copy(run / name, "moved")
    write_video(tmp_path / "plain.MP4", [90] * 5)
    assert posture("analyze", "plain.MP4", "--model", "moved", "--out", "out") == 0
    plain = pd.read_csv("out/plain/frames.csv")
    assert plain["frame"].tolist() == list(range(5))
    assert plain.filter(like="_mm").isna().all(axis=None)

    assert (
        posture(
            "analyze",
            study / "p05",
            study / "realsense/p05.db3",
            "--model",
            "moved",
            "--study",
            study / "study.yaml",
            "--out",
            "out",
        )
        == 0
    )
    folder, db3 = (pd.read_csv(f"out/{name}/frames.csv") for name in ("study-p05", "realsense-p05.db3"))
    assert (folder["torso_forward_mm"] - db3["torso_forward_mm"]).abs().median() < 10

    assert posture("predict", "--run", run, "--out", "predicted", *QUIET) == 0
    predicted = pd.read_csv("predicted/predictions.csv")[: len(folder)]
    assert (predicted["left_shoulder_u"] - folder["left_shoulder_u"]).abs().median() < 0.5


def test_real_bags_give_a_row_for_every_depth_frame(run, real):
    assert posture("analyze", real / "realsense", "--model", run, "--out", "out") == 0
    assert len(pd.read_csv("out/d435_office/frames.csv")) == 2
    numbered = pd.read_csv("out/numbered/frames.csv")
    assert len(numbered) == 40
    assert numbered["frame"][numbered["status"] == "no_color"].tolist() == [7, 21]


@pytest.mark.parametrize("preset", ["demo", "fast"])
def test_a_model_reports_only_what_its_labels_taught_it(study, tmp_path, preset):
    labels = json.loads((study / "train.json").read_text())
    labels["annotations"] = [
        annotation for annotation in labels["annotations"] if "keypoints" not in annotation
    ]
    for image in labels["images"]:
        image["file_name"] = str(study / image["file_name"])
    (tmp_path / "belts.json").write_text(json.dumps(labels))
    brief = ["--model.weights=null", "--model.input_pixels=4000", "--trainer.max_steps=1"]
    assert (
        posture("fit", "--preset", preset, "--data.annotations", "belts.json", "--run", "run", *brief, *QUIET)
        == 0
    )
    assert posture("analyze", study / "p01", "--model", "run", "--out", "out") == 0
    table = pd.read_csv("out/p01/frames.csv")
    assert table.filter(regex="_(u|v|score)$").isna().all(axis=None)
    assert table["belt_state"].isin(["worn", "none"]).all()


def test_mistakes_get_one_message(run, study, capsys):
    assert activity("test", "--run", run) == 1
    assert "holds a model for the task occupant" in capsys.readouterr().err
    assert (
        posture(
            "fit", "--data.annotations", study / "test.json", "--data.test_annotations", study / "test.json"
        )
        == 1
    )
    assert "0 images that are not test images" in capsys.readouterr().err
    assert (
        posture("test", "--run", run, "--data.test_annotations", study / "train.json", "--out", "out", *QUIET)
        == 0
    )
    assert "trained on the test images" in capsys.readouterr().err

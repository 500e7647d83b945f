"""From recordings with no labels to a trained, tested model."""

import fnmatch
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from datamodules.posture import PostureData
from incabin.io.documents import write_json
from incabin.io.errors import UserError
from incabin.io.images import read_rgb, write_image
from incabin.posture.annotations import read_annotations
from incabin.posture.clustering import Clustering
from incabin.posture.doubt import Doubt
from incabin.posture.frames import Frame
from incabin.posture.observers import LabelObserver
from incabin.posture.prelabels import write_prelabels
from incabin.posture.recordings import open_recording
from incabin.posture.rgbd_folder import depth_beside
from incabin.posture.sighting import Sighting
from tests.support import QUIET, loss_fell, metrics, posture, write_video


def selected(folder, split="*"):
    return sorted(path.stem for path in Path(folder).glob(f"{split}/*/color/*.jpg"))


def export_corrections(study, prelabels):
    """The simulator's exact labels for the prelabelled images, in the manner of COCO Annotator."""
    names = [image["file_name"] for image in json.loads(prelabels.read_text())["images"]]
    images, annotations = [], []
    for part in ("train", "test"):
        exact = json.loads((study / f"{part}.json").read_text())
        for image in exact["images"]:
            pattern = image["file_name"].replace("/color/", "_*_")
            for name in fnmatch.filter(names, pattern):
                images.append(
                    {"id": 500 + names.index(name), "file_name": name, "path": f"/datasets/study/{name}"}
                )
                annotations += [
                    each
                    | {
                        "image_id": images[-1]["id"],
                        "category_id": 40 + each["category_id"],
                        "iscrowd": False,
                    }
                    for each in exact["annotations"]
                    if each["image_id"] == image["id"]
                ]
    person = [
        name.replace("_", " ").title().replace("Hip", "ASIS") for name in exact["categories"][0]["keypoints"]
    ]
    categories = [{"id": 41, "name": "Occupant", "keypoints": person}, {"id": 42, "name": "Seatbelt"}]
    write_json(
        prelabels.with_name("labels.json"),
        {"images": images, "categories": categories, "annotations": annotations},
    )


def test_the_loop_from_recordings_to_measurements(study, tmp_path, capsys):
    drives, unseen = [study / "realsense", "--study", study / "study.yaml"], "--detector=none"
    assert posture("select", *drives, "--out=frames", "--clusters=12", "--test_every=10") == 0
    assert selected("frames", "test")[-3:] == ["p06_test_000000", "p06_test_000010", "p06_test_000020"]
    assert {name[:3] for name in selected("frames", "validation")} == {"p04"}

    stock = ["--stock=hrnet_w18_small", "--weights=null", unseen, "--tool=coco-annotator"]
    assert posture("prelabel", "frames", *stock) == 0
    assert posture("prelabel", "frames", *stock) == 1
    assert "may hold corrections" in capsys.readouterr().err
    export_corrections(study, tmp_path / "frames/prelabels.json")

    labels = ["--data.annotations=frames/labels.json", "--model.weights=null", "--data.batch_size=6", *QUIET]
    belt = [
        "--preset=paper-belt",
        "--model.encoder=test_resnet",
        "--model.side=64",
        "--data.augmentation.quarter_turns=0",
    ]
    assert (
        posture(
            "fit", *labels, *belt, "--run=belt", "--trainer.max_epochs=6", "--trainer.log_every_n_steps=1"
        )
        == 0
    )
    hrnet = ["--preset=paper-keypoints", "--model.network=hrnet_w18_small", "--model.size=[96,64]"]
    hrnet += [
        "--data.augmentation.rotation_deg=5",
        "--data.augmentation.half_body=0",
        "--model.detector.network=none",
    ]
    assert posture("fit", *labels, *hrnet, "--run=keypoints", "--trainer.max_epochs=20") == 0
    for run in ("belt", "keypoints"):
        assert posture("test", "--run", run, *QUIET) == 0
    assert "trained on the test images" not in capsys.readouterr().err
    of_belt, of_keypoints = metrics(tmp_path / "belt"), metrics(tmp_path / "keypoints")
    assert loss_fell(tmp_path / "belt", "train/belt", to=0.9)
    assert {"belt_iou", "belt_state_accuracy"} <= of_belt.keys()
    assert of_keypoints["mks_upper_sternum"] > 0.8
    assert {
        "error_3d_right_eye_mm",
        "error_torso_up_mm",
        "mks_detected",
        "recall_oks_50",
    } <= of_keypoints.keys()

    teachers = ["--model", "belt", "keypoints", unseen]
    student = ["--model.encoder=test_resnet", "--model.weights=null", "--model.input_pixels=8000", *QUIET]
    student += ["--model.learning_rate=3e-3", "--trainer.max_epochs=10", "--data.augmentation.camouflage=0"]
    assert posture("distill", *drives, *teachers, "--run=fast", "--test_every=10", *student) == 0
    assert all(int(name[-6:]) % 10 for name in selected("fast-frames"))
    assert not list(tmp_path.glob("fast/**/*.jpg"))
    assert posture("test", "--run=fast", "--data.test_annotations", study / "test.json", *QUIET) == 0
    assert metrics(tmp_path / "fast")["mks_upper_sternum"] > 0.6

    for name, models in (("paper", teachers), ("fast", ["--model", "fast"])):
        assert (
            posture("analyze", study / "realsense/p05.db3", *drives[1:], *models, "--out", f"{name}-out") == 0
        )
        assert pd.read_csv(f"{name}-out/p05/frames.csv")["torso_forward_mm"].between(120, 450).mean() > 0.5
    assert posture("analyze", study / "p05", "--model", "belt", "belt", "--out=twice") == 1
    assert "find the same thing" in capsys.readouterr().err

    before = selected("frames")
    again = [study / "realsense/p05.db3", *drives[1:], "--out=frames", "--clusters=3", "--test_every=10"]
    assert posture("select", *again, "--model=fast") == 0
    assert (
        posture(
            "prelabel", "frames", "--model=fast", "--labelled=frames/labels.json", "--out=frames/more.json"
        )
        == 0
    )
    assert (
        len(selected("frames")) - len(before)
        == len(json.loads(Path("frames/more.json").read_text())["images"])
        == 3
    )


def test_selected_frames_are_upright_aligned_and_split_as_the_paper_does(study):
    arguments = [
        study / "realsense/p05.db3",
        "--study",
        study / "study.yaml",
        "--out=frames",
        "--clusters=10",
    ]
    for _ in range(2):
        assert posture("select", *arguments) == 0
    assert [len(selected("frames", split)) for split in ("train", "validation", "test")] == [8, 2, 1]
    ours, exact = Path("frames/test/p05/color/p05_test_000000.jpg"), study / "p05/color/000000.jpg"
    assert np.abs(read_rgb(ours) - read_rgb(exact).astype(int)).mean() < 4
    clouds = [depth.points_mm(depth.all_pixels()) for depth in map(depth_beside, (ours, exact))]
    assert np.nanmedian(np.linalg.norm(clouds[0] - clouds[1], axis=-1)) < 8
    assert len(open_recording(ours.parents[1])) == 1
    assert "data:image/png" in Path("frames/index.html").read_text()


def test_select_leaves_other_files_alone(study, capsys):
    write_image(Path("photos/mine.png"), np.zeros((4, 4), np.uint8))
    assert posture("select", study / "p01", "--out=photos") == 1
    assert "holds other files" in capsys.readouterr().err


def test_a_selection_never_mixes_two_rotations(study, capsys):
    arguments = ["select", study / "realsense/p01.db3", "--clusters=2", "--out=frames"]
    assert posture(*arguments) == 0
    assert posture(*arguments, "--study", study / "study.yaml") == 1
    assert "another rotation" in capsys.readouterr().err


def test_each_kind_of_frame_gets_a_cluster_however_rare():
    rng = np.random.default_rng(0)
    kinds = np.repeat(range(4), [60, 30, 30, 20])
    thumbnails = rng.integers(0, 200, (4, 3072))[kinds] + rng.integers(0, 20, (140, 3072))
    clustering = Clustering.of(thumbnails, 4, seed=0)
    assert kinds[clustering.picks(rng.random(140))].tolist() == [0, 1, 2, 3]
    explained = clustering.variance_shares.cumsum()
    assert explained[clustering.components - 2] < 0.75 <= explained[clustering.components - 1]
    assert clustering.picks(np.arange(140.0)).tolist() == [59, 89, 119, 139]


def test_doubt_is_highest_where_a_model_slips_or_is_unsure():
    places, scores = [50, 50, 80, 50, 50, 90, 90, 90, 90], [1, 1, 1, 1, 1, 1, 1, 0.4, 1]
    answers = (
        Sighting.of_scores(np.full((18, 2), at), np.full(18, score), 0.1, (200, 200))
        for at, score in zip(places, scores, strict=True)
    )
    doubt = Doubt(lambda frames: [next(answers)])
    for number in range(len(places)):
        doubt.add(Frame(number, None, np.zeros((200, 200, 3)), None))
    assert np.flatnonzero(doubt.of_each_frame()).tolist() == [2, 7]


def test_prelabels_come_back_as_they_went_out(study, tmp_path):
    shutil.copytree(study / "p01", "p01")
    exact = read_annotations(study / "train.json")[:10]
    observer = LabelObserver(study / "train.json")
    observer.watch = lambda *_, **__: (
        lambda frames: [Sighting.of_labels(exact[frames[0].number - 1], (424, 240))]
    )
    write_prelabels(sorted(Path("p01/color").iterdir()), observer, tmp_path / "prelabels.json")
    assert "Model-labelled" in (tmp_path / "prelabels.json").read_text()
    back = read_annotations(tmp_path / "prelabels.json")
    ours, theirs = (np.array([image.belt_mask(424, 240) for image in images]) for images in (back, exact))
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.93
    for image, truth in zip(back, exact, strict=True):
        assert (image.path.is_file(), image.occupied) == (True, truth.occupied)
        assert image.keypoints[:, :2] == pytest.approx(truth.keypoints[:, :2])


def test_inspect_names_streams_gaps_and_what_is_unreadable(real, tmp_path, capsys):
    write_video(tmp_path / "gappy.mp4", [90] * 20, rate=10, dropped=(12, 13, 14))
    (tmp_path / "empty.bag").touch()
    assert posture("inspect", real / "realsense/numbered.bag", "gappy.mp4", "empty.bag", "--out=out") == 1
    printed = capsys.readouterr()
    for expected in (
        "depth: 40 frames, 64x48",
        "color: 38 frames",
        "unit: 0.1 mm",
        "no colour: 7, 21",
        "0.40 s after frame 11",
    ):
        assert expected in printed.out
    assert "empty.bag is damaged" in printed.err
    assert (tmp_path / "out/inspect.html").read_text().count("data:image/jpeg") == 2


def test_test_frames_and_validation_people_stay_out_of_training_however_the_labels_come_back(study, tmp_path):
    for person in ("p05", "p06"):  # One at a time, each is split by frames.
        assert posture("select", study / person, "--out=frames", "--clusters=5") == 0
    Path("export/images").mkdir(parents=True)
    names = [Path(shutil.copy(image, "export/images")).name for image in Path("frames").glob("*/*/color/*")]
    for name in ("export/annotations/default.json", "frames/labels.json"):
        images = [{"id": number, "file_name": each} for number, each in enumerate(names)]
        belt = {"image_id": 0, "category_id": 1, "segmentation": [[0, 0, 9, 0, 9, 9]]}
        write_json(
            tmp_path / name,
            {"images": images, "categories": [{"id": 1, "name": "belt"}], "annotations": [belt]},
        )
        data = PostureData(tmp_path / name)
        data.setup("fit")
        trained, validated = (
            {image.path.name[:3] for image in part} for part in (data.training, data.evaluated)
        )
        assert (len(data.training), len(trained), trained & validated) == (5, 1, set())
    data = PostureData(tmp_path / "frames/labels.json", study / "test.json")
    with pytest.raises(UserError, match="0 images that are not test images"):
        data.setup("fit")

"""HRNet, mmpose's networks and the person detectors."""

import contextlib
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from incabin.io.errors import UserError
from incabin.posture import detectors, openmmlab
from incabin.posture.annotations import read_annotations
from incabin.posture.detectors import Detector
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.scoring import Comparison, Findings, posture_scores
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import KEYPOINTS, MIRRORED, SHOULDERS, STERNUM
from incabin.posture.tracking import Track
from incabin.runtime.weights import read_weights
from tests.support import QUIET, loss_fell, metrics, overfit_hrnet, posture

RTMPOSE, RTMDET = "rtmpose-t_8xb256-420e_coco-256x192", "rtmdet_nano_320-8xb32_coco-person"
CPU = torch.device("cpu")


def mmpose_checkpoint(name, path):
    """Random weights, in a file as OpenMMLab publishes them: with arrays and logs beside the tensors."""
    torch.manual_seed(0)
    model = openmmlab.module("mmpose.apis").init_model(openmmlab.read_config(name)[0], device="cpu")
    log = openmmlab.module("mmengine").MessageHub("log")
    log.update_scalar("loss", 0.5)
    meta = {"dataset_meta": model.dataset_meta, "cfg": model.cfg.model}
    torch.save({"state_dict": model.state_dict(), "meta": meta, "message_hub": log.state_dict()}, path)
    return model


@pytest.mark.parametrize("config", ["w32_8xb64", "w48_8xb32"])
def test_hrnet_gives_mmposes_heatmaps_with_the_same_weights(config):
    name = f"td-hm_hrnet-{config}-210e_coco-384x288"
    theirs = mmpose_checkpoint(name, "coco.pth")
    ours = KeypointModel.started(f"hrnet_{config[:3]}", "coco.pth")
    crops = torch.randn(1, 3, 96, 64)
    with torch.no_grad():
        expected, heatmaps = theirs.head(theirs.backbone(crops)), ours.network(crops)
    assert expected.std(dim=(2, 3)).min() > 1e-4
    torch.testing.assert_close(heatmaps[:, :17], expected, rtol=1e-3, atol=1e-5)
    torch.testing.assert_close(heatmaps[:, STERNUM], expected[:, SHOULDERS].mean(dim=1), rtol=1e-3, atol=1e-5)
    assert ours.spec.inputs.keypoints == KEYPOINTS[:17]
    assert (
        openmmlab.read_config(name)[1]
        == sys.modules["incabin.posture.hrnet"].COCO_WEIGHTS[f"hrnet_{config[:3]}"]
    )


def test_the_flip_test_lines_up_with_the_plain_answer(monkeypatch):
    network = KeypointModel.started("hrnet_w18_small", None).network
    monkeypatch.setattr(network, "forward", lambda crops: crops[:, :1, ::4, ::4].expand(-1, 18, -1, -1))
    rows, columns = torch.meshgrid(torch.arange(64), torch.arange(64), indexing="ij")
    spot = torch.exp(-((rows - 30) ** 2 + (columns - 21.3) ** 2) / 100).expand(1, 3, -1, -1)
    assert network.locate(spot, flip_test=True)[0][0, 0] == pytest.approx([21.3, 30], abs=0.05)
    assert MIRRORED[SHOULDERS[0]] == SHOULDERS[1]


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Planted:
        def __reduce__(self):
            return open, ("ran", "w")

    torch.save({"state_dict": {"a": torch.ones(1)}, "meta": Planted()}, "planted.pth")
    assert read_weights("planted.pth") == {"a": 1}
    Path("plain.pth").write_bytes(pickle.dumps(Planted(), 2))
    with pytest.raises(UserError, match="not a file of plain tensors"):
        read_weights("plain.pth")
    assert not (tmp_path / "ran").exists()


def test_keypoint_ap_equals_pycocotools_on_real_people(real):
    path, rng = real / "coco_people/person_keypoints.json", np.random.default_rng(0)
    comparisons, results = [], []
    for entry, labels in zip(json.loads(path.read_text())["images"], read_annotations(path), strict=True):
        seen = []
        for person in [person for person in labels.people * 2 if rng.random() < 0.6]:
            anywhere = rng.uniform(person.box[:2], person.box[2:], (18, 2))
            pixels = np.where(person.keypoints[:, 2:] > 0, person.keypoints[:, :2], anywhere)
            pixels += rng.normal(0, rng.uniform(0, 0.08) * person.area**0.5, (18, 2))
            seen.append(Sighting.of_scores(pixels, np.full(18, rng.random()), 0, labels.size))
            points = np.c_[pixels, np.ones(18)][:17].ravel().tolist()
            results.append(
                {"image_id": entry["id"], "category_id": 1, "keypoints": points, "score": seen[-1].scores[0]}
            )
        comparisons.append(Comparison.of(Findings(seen, True), labels))
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(path)
        truth.dataset.setdefault("info", {})
        evaluation = COCOeval(truth, truth.loadRes(results), "keypoints")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    scores = posture_scores(comparisons)
    assert 0.1 < scores["keypoint_ap"] < 0.9
    ours = [scores[f"keypoint_ap{part}"] for part in ("", "_50", "_75", "_medium", "_large")]
    assert [*ours, scores["recall_oks_50"], scores["recall_oks_75"]] == pytest.approx(
        evaluation.stats[[0, 1, 2, 3, 4, 6, 7]]
    )
    assert scores["precision_oks_50"] > scores["precision_oks_90"]


def test_hrnet_overfits_a_few_real_people(real):
    assert overfit_hrnet(real, "hrnet_w18_small", steps=120) > 0.8


def test_rtmpose_and_rtmdet_run_through_the_commands(study, tmp_path):
    theirs = mmpose_checkpoint(RTMPOSE, "coco.pth")
    image, box = read_annotations(study / "train.json")[1].read(), np.array([20, 40, 220, 400.0])
    stock = KeypointModel.started(RTMPOSE, "coco.pth", flip_test=False)
    crops = stock.normalised(stock.batch([stock.spec.window(image.shape, box).fit(image)]))
    with torch.no_grad():
        torch.testing.assert_close(
            stock.network.estimator.head(stock.network.estimator.backbone(crops))[0],
            theirs.head(theirs.backbone(crops))[0],
            rtol=1e-3,
            atol=1e-4,
        )

    few = json.loads((study / "test.json").read_text())
    few["images"] = [
        image | {"file_name": str(study / image["file_name"])} for image in few["images"][:40:10]
    ]
    few["annotations"] = [
        a for a in few["annotations"] if a["image_id"] in {image["id"] for image in few["images"]}
    ]
    (tmp_path / "few.json").write_text(json.dumps(few))
    data = [
        "--data.annotations",
        study / "train.json",
        "--data.test_annotations",
        "few.json",
        "--data.batch_size=4",
    ]
    model = ["--preset=paper-keypoints", f"--model.network={RTMPOSE}", "--model.weights=coco.pth"]
    steps = ["--trainer.max_steps=20", "--trainer.log_every_n_steps=1", "--trainer.limit_val_batches=0"]
    assert posture("fit", *data, *model, *steps, "--run", "run", *QUIET) == 0
    assert loss_fell(tmp_path / "run", "train/keypoints", to=0.95)

    detector = openmmlab.module("mmdet.apis").init_detector(
        openmmlab.read_config(RTMDET)[0], None, "coco", "cpu"
    )
    for level in detector.bbox_head.rtm_reg:
        torch.nn.init.constant_(
            level.bias, 30
        )  # Random weights draw no boxes; with these, each fills the image.
    torch.save(detector.state_dict(), "detector.pth")
    lenient = {"network": RTMDET, "weights": "detector.pth", "least_score": 0.1}
    assert posture("test", "--run", "run", f"--model.detector={json.dumps(lenient)}", *QUIET) == 0
    scores = metrics(tmp_path / "run")
    assert {"mks_right_eye_detected", "keypoint_ap_stock_detected", "mks_upper_sternum"} <= scores.keys()
    assert "mks_upper_sternum_stock" not in scores
    assert scores["mks"] > scores["mks_stock"]

    found = ["--detector", RTMDET, "--detector_weights=detector.pth", "--least_score=0.1"]
    assert posture("analyze", study / "p01", "--model", "run", *found, "--out", "out") == 0
    assert len(pd.read_csv("out/p01/frames.csv")) == 10
    assert (
        posture(
            "prelabel", study / "p01", "--stock", RTMPOSE, "--weights=coco.pth", *found, "--out=stock.json"
        )
        == 0
    )
    assert len(json.loads(Path("stock.json").read_text())["images"]) == 10

    spec = tmp_path / "run/model.json"
    spec.write_text(spec.read_text().replace('"RTMCCHead"', '"os.system"'))
    with pytest.raises(UserError, match=r"os\.system is not a part of mmpose"):
        KeypointModel.load("run")


def test_faster_rcnn_loads_torchvisions_weights_and_mmdets_runs_without_compiled_operators():
    torch.save(fasterrcnn_resnet50_fpn(weights_backbone=None).state_dict(), "coco.pth")
    assert callable(Detector(weights="coco.pth").load(CPU))
    torch.save({"other": torch.ones(1)}, "other.pth")
    with pytest.raises(UserError, match="holds no weights for fasterrcnn"):
        Detector(weights="other.pth").load(CPU)
    small = f"_base_ = 'mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py'\n{SMALL_FASTER_RCNN}"
    Path("small.py").write_text(small)
    boxes = Detector("small.py", None, 0, 0).load(CPU)(np.zeros((64, 64, 3), np.uint8))
    assert len(boxes)
    assert boxes[:, :4].max() <= 64


SMALL_FASTER_RCNN = """
model = dict(roi_head=dict(bbox_head=dict(num_classes=1)), test_cfg=dict(rpn=dict(max_per_img=10)))
steps = [dict(type='LoadImageFromFile'), dict(type='Resize', scale=(64, 64)), dict(type='PackDetInputs')]
test_dataloader = dict(dataset=dict(pipeline=steps))
"""


def test_the_papers_filters_drop_unsure_and_narrow_people(monkeypatch):
    boxes = np.array(
        [[0, 0, 200, 200, 0.95], [0, 0, 400, 400, 0.89], [0, 0, 150, 900, 1], [0, 0, 300, 300, 0.9]]
    )
    monkeypatch.setattr(detectors.Detector, "_faster_rcnn", lambda *_: lambda image: boxes)
    assert Detector().load(CPU)(None).tolist() == boxes[[3, 0]].tolist()


def test_without_openmmlab_the_message_says_how_to_add_it():
    code = (
        "import sys; sys.modules['mmpose'] = None\n"
        "from incabin.posture import openmmlab; openmmlab.read_config('rtmpose')"
    )
    assert (
        openmmlab.INSTALL
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
    assert (
        openmmlab.INSTALL.partition("--no-deps ")[2] in (Path(__file__).parents[2] / "Makefile").read_text()
    )


class Follower:
    """A keypoint network that finds the occupant, whose place the image holds, if its box holds them."""

    spec = KeypointModel.started("hrnet_w18_small", None).spec

    def look(self, images, boxes):
        (image,), (box,) = images, boxes
        u = image[0, 0]
        score = 0.9 * (box[0] < u < box[2])
        return [
            Sighting.of_scores(np.full((18, 2), [u, 50]), np.full(18, score), 0.2, image.shape)._replace(
                box=box[:4]
            )
        ]


def followed(places, stranger):
    """Where the track finds the occupant in each frame, and how often it asks the detector."""
    asked = []

    def detect(image):
        asked.append(u := image[0, 0])
        missed = u < 0 or 270 < u < 330
        boxes = [stranger] + [[u - 200, 0, u + 200, 400, 1]] * (not missed)
        return np.array(sorted(boxes, key=lambda box: box[0] - box[2]))

    track = Track(Follower(), detect)
    seen = [track.follow(np.full((400, 1200), float(u))) for u in places]
    return [each.pixels[0, 0] if each.occupied else -1 for each in seen], len(asked)


def test_a_track_keeps_its_occupant_with_few_detections():
    places = [*range(200, 400), *[-1] * 30, *[200] * 5]
    found, detections = followed(places, stranger=[800, 0, 1190, 400, 1])
    assert found == places
    assert detections < 12


def test_a_rear_passenger_gives_way_to_the_occupant(monkeypatch):
    look = Follower.look
    monkeypatch.setattr(
        Follower,
        "look",
        lambda self, images, boxes: look(
            self, [images[0] * 0 + 900] if boxes[0][0] == 800 else images, boxes
        ),
    )
    found, _ = followed([-1] * 3 + [200] * 20, stranger=[800, 0, 1000, 200, 1])
    assert (found[0], found[-5:]) == (900, [200] * 5)

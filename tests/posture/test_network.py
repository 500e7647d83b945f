import contextlib
import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from datamodules.occupant_batches import ImageAugmentation, OccupantImages
from datamodules.samplers import Draw
from incabin.io.images import write_image
from incabin.posture.annotations import LabelledImage, read_annotations
from incabin.posture.heatmaps import gaussians, peaks
from incabin.posture.letterbox import Letterbox, input_size
from incabin.posture.losses import belt_loss, keypoint_loss
from incabin.posture.scoring import Comparison, posture_scores
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import FALLOFFS, INDEX


def test_peaks_are_found_to_a_fraction_of_a_cell():
    positions = torch.rand(200, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor([19, 11])
    found, _ = peaks(gaussians(positions, 12, 20, 1.5).log())
    torch.testing.assert_close(found, positions, atol=1e-3, rtol=0)


def test_a_letterbox_keeps_proportions_and_takes_positions_back():
    assert input_size((848, 480), 448 * 256) == (448, 256)
    image = np.zeros((100, 400), np.uint8)
    image[40:48, 200:208] = 255
    box = Letterbox(image.shape, (64, 100))
    assert box.to_image(np.argwhere(box.fit(image)).mean(axis=0)[::-1]) == pytest.approx([203.5, 43.5])
    assert np.argwhere(box.restore(box.fit(image)) > 127).mean(axis=0) == pytest.approx([43.5, 203.5])


def test_what_has_no_label_is_left_out_of_the_loss():
    heatmaps, belts = torch.zeros(1, 2, 8, 8, requires_grad=True), torch.zeros(2, 4, 4, requires_grad=True)
    keypoint_loss(heatmaps, torch.full((1, 2, 2), 3.0), torch.tensor([[1.0, 0.0]]), 1.5).backward()
    belt_loss(belts, torch.ones(2, 4, 4), torch.tensor([True, False])).backward()
    assert [bool(grad.any()) for grad in (*heatmaps.grad[0], *belts.grad)] == [True, False, True, False]


def test_the_belt_loss_is_appendix_fs():
    beliefs, masks = np.array([0.9, 0.6, 0.2, 0.1] * 2500), np.array([1.0, 0, 1, 0] * 2500)
    overlap, total = beliefs @ masks, beliefs.sum() + masks.sum()
    entropy = -np.mean(np.log(np.where(masks, beliefs, 1 - beliefs)))
    expected = (1 - 2 * overlap / total) + entropy + 0.8 * (1 - overlap / (total - overlap))
    loss = belt_loss(
        torch.tensor(beliefs).logit().view(1, 100, 100),
        torch.tensor(masks).view(1, 100, 100),
        torch.tensor([True]),
    )
    assert loss.item() == pytest.approx(expected, abs=1e-3)


def test_augmentation_moves_image_belt_and_keypoint_together_and_swaps_sides(tmp_path):
    image, keypoints = np.zeros((64, 64, 3), np.uint8), np.zeros((18, 3))
    image[28:36, 16:24], keypoints[INDEX["right_shoulder"]] = 200, (19.5, 31.5, 2)
    write_image(tmp_path / "a.png", image)
    labels = LabelledImage(
        tmp_path / "a.png", None, None, True, keypoints, 64, [[[16, 28, 24, 28, 24, 36, 16, 36]]]
    )
    batch = OccupantImages([labels], (64, 64), ImageAugmentation(light=0, recolour=0))[
        Draw(np.zeros(20, int), seed=0)
    ]
    for picture, belt, points, labelled in zip(
        batch.images, batch.belts, batch.keypoints, batch.keypoint_labelled, strict=True
    ):
        (index,) = labelled.nonzero()[0].tolist()
        assert index == INDEX["right_shoulder" if points[index, 0] < 32 else "left_shoulder"]
        for plane in (picture[..., 0].float(), belt):
            centre = (np.indices((64, 64))[::-1] * plane.numpy()).sum(axis=(1, 2)) / plane.sum().item()
            assert centre == pytest.approx(points[index].numpy(), abs=0.2)
    assert batch.keypoint_labelled.any(dim=0).sum() == 2


def test_scores_equal_pycocotools_and_pooled_pixels(study):
    rng, comparisons, results, overlap, union = np.random.default_rng(0), [], [], 0, 0
    for number, labels in enumerate(read_annotations(study / "test.json"), 1):
        exact = Sighting.of_labels(labels, labels.size)
        seen = replace(
            exact,
            pixels=exact.pixels + rng.normal(0, 12, (18, 2)),
            scores=rng.random(18),
            belt=np.roll(exact.belt, 3, 1),
        )
        comparisons.append(Comparison.of(seen, labels))
        overlap, union = overlap + (seen.belt & exact.belt).sum(), union + (seen.belt | exact.belt).sum()
        if seen.occupied:
            points = np.c_[seen.pixels, np.ones(18)].ravel().tolist()
            results.append(
                {"image_id": number, "category_id": 1, "keypoints": points, "score": seen.scores.mean()}
            )
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(study / "test.json")
        evaluation = COCOeval(truth, truth.loadRes(results), "keypoints")
        evaluation.params.catIds, evaluation.params.kpt_oks_sigmas = [1], FALLOFFS / 2
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    scores = posture_scores(comparisons)
    assert 0.2 < scores["keypoint_ap"] < 0.9
    assert scores["keypoint_ap"] == pytest.approx(evaluation.stats[0])
    assert scores["belt_iou"] == pytest.approx(overlap / union)
    assert scores["mks_right_eye"] < scores["mks_right_shoulder"] < 1

import numpy as np
import pytest
import torch

from datamodules.image_augmentation import ImageAugmentation
from datamodules.labelled_batches import TrainingImages
from datamodules.samplers import Draw
from incabin.io.images import write_image
from incabin.posture.annotations import read_annotations
from incabin.posture.heatmaps import gaussians, peaks
from incabin.posture.labels import LabelledImage, Person
from incabin.posture.losses import belt_loss, heatmap_loss, keypoint_loss
from incabin.posture.rgbd_folder import depth_beside
from incabin.posture.scoring import Comparison, Findings, posture_scores
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import INDEX, STERNUM
from incabin.posture.splits import setup_of
from incabin.posture.study import Study
from incabin.posture.window import Window, input_size


def test_peaks_are_found_to_a_fraction_of_a_cell():
    positions = torch.rand(200, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor([19, 11])
    found, _ = peaks(gaussians(positions, 12, 20, 1.5).log())
    torch.testing.assert_close(found, positions, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "window",
    [
        Window.letterbox((100, 400), (64, 100)),
        Window.stretched((100, 400), (50, 50)),
        Window.around(np.array([150, -20, 260, 120]), (64, 48)),
    ],
)
def test_a_window_takes_positions_back(window):
    assert input_size((848, 480), 448 * 256) == (448, 256)
    image = np.zeros((100, 400), np.float32)
    image[40:48, 200:208] = 1
    fitted = window.fit(image)
    centre = (np.indices(fitted.shape)[::-1] * fitted).sum(axis=(1, 2)) / fitted.sum()
    assert window.to_image(centre) == pytest.approx([203.5, 43.5], abs=0.3)
    assert window.to_input(window.to_image(centre)) == pytest.approx(centre)
    if window.corner == (0, 0):
        assert np.argwhere(window.restore(fitted, image.shape) > 0.3).mean(axis=0) == pytest.approx(
            [43.5, 203.5]
        )


def test_hrnets_loss_is_the_weighted_squared_error():
    cells, weights = torch.tensor([[[9.0, 10], [12, 8]]]), torch.tensor([[1.5, 1]])
    heatmaps = gaussians(cells, 20, 20, 2) * torch.tensor([0, 1])[:, None, None]
    assert heatmap_loss(heatmaps, cells, weights, 2).item() == pytest.approx(1.5 / 2.5, abs=1e-3)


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


@pytest.mark.parametrize(
    "window", [lambda size, _: Window.letterbox(size, (64, 64)), lambda _, box: Window.around(box, (64, 64))]
)
def test_augmentation_moves_image_belt_and_keypoint_together_and_swaps_sides(tmp_path, window):
    image, keypoints = np.zeros((128, 128, 3), np.uint8), np.zeros((18, 3))
    image[56:72, 32:48], keypoints[INDEX["right_shoulder"]] = 200, (39.5, 63.5, 2)
    write_image(tmp_path / "a.png", image)
    person = Person(keypoints, np.array([20, 20, 108, 108]), 64)
    labels = LabelledImage(
        tmp_path / "a.png", None, None, True, (person,), [[[32, 56, 48, 56, 48, 72, 32, 72]]]
    )
    varied = ImageAugmentation(flip=True, rotation_deg=10, zoom=0.15, stretch=0.1, shift=0.05)
    batch = TrainingImages([labels], window, varied)[Draw(np.zeros(20, int), seed=0)]
    for picture, belt, points, weights in zip(
        batch.images, batch.belts, batch.keypoints, batch.keypoint_weights, strict=True
    ):
        (index,) = weights.nonzero()[0].tolist()
        assert index == INDEX["right_shoulder" if points[index, 0] < 32 else "left_shoulder"]
        for plane in (picture[..., 0].float(), belt):
            centre = (np.indices((64, 64))[::-1] * plane.numpy()).sum(axis=(1, 2)) / plane.sum().item()
            assert centre == pytest.approx(points[index].numpy(), abs=0.2)
    assert batch.keypoint_weights.any(dim=0).sum() == 2


def test_scores_equal_their_definitions(study):
    """Each keypoint is found 3 pixels to the right, and the belt too."""
    comparisons, overlap, union, similarities, errors_mm = [], 0, 0, [], []
    for labels in read_annotations(study / "test.json"):
        exact, depth = Sighting.of_labels(labels, labels.size), depth_beside(labels.path)
        seen = exact._replace(pixels=exact.pixels + np.array([3, 0]), belt=np.roll(exact.belt, 3, 1))
        setup = setup_of(labels, Study(study / "study.yaml"))
        comparisons.append(Comparison.of(Findings([seen], True), labels, depth, setup))
        overlap, union = overlap + (seen.belt & exact.belt).sum(), union + (seen.belt | exact.belt).sum()
        if labels.keypoints[INDEX["right_eye"], 2]:
            similarities.append(np.exp(-9 / (2 * labels.people[0].area * 0.05**2)))
        if labels.keypoints[STERNUM, 2] == 2:
            errors_mm.append(3 * comparisons[-1].measured["upper_sternum_z_mm"] / depth.lens.focal_px[0])
    scores = posture_scores(comparisons)
    assert scores["belt_iou"] == pytest.approx(overlap / union)
    assert (scores["mks_right_eye"], scores["mks_right_eye_count"]) == pytest.approx(
        (np.mean(similarities), len(similarities))
    )
    assert scores["error_x_upper_sternum_mm"] == pytest.approx(np.mean(errors_mm), abs=0.3)
    assert scores["error_3d_upper_sternum_count"] == len(errors_mm)
    assert (
        scores["error_y_upper_sternum_mm"] < 1 < scores["error_torso_inboard_mm"] < 1.3 * np.mean(errors_mm)
    )

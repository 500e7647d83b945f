"""The paper's 2D scores: the belt's IoU, mean keypoint similarity (mKS), and COCO's keypoint AP."""

import contextlib
import io
from dataclasses import dataclass

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from incabin.posture.annotations import LabelledImage
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import FALLOFFS, KEYPOINTS

HEADLINE = ("belt_iou", "keypoint_ap", "mks", "occupancy_accuracy")


@dataclass(frozen=True)
class Comparison:
    """One image's sighting against its labels, without the masks."""

    labels: LabelledImage
    occupied: bool
    pixels: np.ndarray
    scores: np.ndarray
    belt_pixels: int | None
    belt_overlap: int
    belt_union: int

    @classmethod
    def of(cls, sighting: Sighting, labels: LabelledImage) -> "Comparison":
        overlap = union = 0
        if sighting.belt is not None and (truth := labels.belt_mask(*sighting.belt.shape)) is not None:
            overlap, union = int((sighting.belt & truth).sum()), int((sighting.belt | truth).sum())
        seen = None if sighting.belt is None else int(sighting.belt.sum())
        return cls(labels, sighting.occupied, sighting.pixels, sighting.scores, seen, overlap, union)

    @property
    def similarities(self) -> np.ndarray:
        """The paper's KS for each keypoint: NaN with no label, and 0 where the occupant was missed."""
        truth = self.labels.keypoints
        squared = ((self.pixels - truth[:, :2]) ** 2).sum(axis=1)
        similarity = np.exp(-squared / (2 * max(self.labels.area, 1) * FALLOFFS**2))
        return np.where(truth[:, 2] > 0, similarity * self.occupied * ~np.isnan(self.scores), np.nan)


def posture_scores(comparisons: list[Comparison]) -> dict[str, float]:
    """A score that the labels cannot define is left out."""
    scores = {}
    if union := sum(each.belt_union for each in comparisons):
        scores["belt_iou"] = sum(each.belt_overlap for each in comparisons) / union
    if agreements := [
        each.occupied == each.labels.occupied for each in comparisons if each.labels.occupied is not None
    ]:
        scores["occupancy_accuracy"] = float(np.mean(agreements))
    similarities = np.array([each.similarities for each in comparisons])
    if not np.isnan(similarities).all():
        scores |= {"keypoint_ap": _keypoint_ap(comparisons), "mks": float(np.nanmean(similarities))}
        for name, column in zip(KEYPOINTS, similarities.T, strict=True):
            if not np.isnan(column).all():
                scores[f"mks_{name}"] = float(np.nanmean(column))
    return scores


def _keypoint_ap(comparisons: list[Comparison]) -> float:
    judged = [
        each for each in comparisons if each.labels.keypoints[:, 2].any() or each.labels.occupied is False
    ]
    truths, detections = [], []
    for image, each in enumerate(judged, 1):
        common = {
            "id": image,
            "image_id": image,
            "category_id": 1,
            "area": each.labels.area,
            "iscrowd": 0,
            "bbox": [0] * 4,
        }
        if count := np.count_nonzero(each.labels.keypoints[:, 2]):
            truths.append(common | {"keypoints": each.labels.keypoints.ravel(), "num_keypoints": count})
        if each.occupied:
            points = np.c_[
                np.where(np.isnan(each.scores)[:, None], -1e6, each.pixels), np.ones(len(each.pixels))
            ]
            detections.append(
                common | {"keypoints": points.ravel(), "score": float(np.nan_to_num(each.scores).mean())}
            )
    with contextlib.redirect_stdout(io.StringIO()):
        sets = COCO(), COCO()
        for coco, annotations in zip(sets, (truths, detections), strict=True):
            images = [{"id": image + 1} for image in range(len(judged))]
            coco.dataset = {"images": images, "categories": [{"id": 1}], "annotations": annotations}
            coco.createIndex()
        evaluation = COCOeval(*sets, "keypoints")
        evaluation.params.kpt_oks_sigmas = FALLOFFS / 2
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])

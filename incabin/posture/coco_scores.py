"""Tables 10 and 11, through pycocotools: keypoint AP, and precision and recall by OKS, over all people."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from incabin.posture.labels import LabelledImage
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import FALLOFFS

_AP_NAMES = ("keypoint_ap", "keypoint_ap_50", "keypoint_ap_75", "keypoint_ap_medium", "keypoint_ap_large")
_OKS_PERCENTS = (50, 75, 90, 95)


def coco_scores(images: list[tuple[LabelledImage, list[Sighting]]]) -> dict[str, float]:
    """On the keypoints that the labels have and the model knows."""
    images = [(labels, seen) for labels, seen in images if labels.people or labels.occupied is False]
    reported = [
        (number, each) for number, (_, seen) in enumerate(images, 1) for each in seen if each.occupied
    ]
    if not reported:
        return {"keypoint_ap": 0.0} | {f"recall_oks_{percent}": 0.0 for percent in _OKS_PERCENTS}
    people = [(number, person) for number, (labels, _) in enumerate(images, 1) for person in labels.people]
    used = np.any([person.keypoints[:, 2] > 0 for _, person in people], axis=0) & ~np.isnan(
        reported[0][1].scores
    )
    if not used.any():
        return {}
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": number + 1} for number in range(len(images))],
        "categories": [{"id": 1}],
        "annotations": [
            {
                "id": index,
                "image_id": number,
                "category_id": 1,
                "area": person.area,
                "iscrowd": person.crowd,
                "bbox": [*person.box[:2], *(person.box[2:] - person.box[:2])],
                "keypoints": person.keypoints[used].ravel(),
                "num_keypoints": np.count_nonzero(person.keypoints[used, 2]),
            }
            for index, (number, person) in enumerate(people, 1)
        ],
    }
    results = [
        {
            "image_id": number,
            "category_id": 1,
            "keypoints": np.c_[each.pixels, np.ones(len(used))][used].ravel().tolist(),
            "score": each.confidence,
        }
        for number, each in reported
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "keypoints")
        evaluation.params.kpt_oks_sigmas = FALLOFFS[used] / 2
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    # pycocotools gives -1 for a size of person that does not occur.
    scores = {
        name: float(value) for name, value in zip(_AP_NAMES, evaluation.stats, strict=False) if value >= 0
    }
    return scores | _precision_and_recall(evaluation)


def _precision_and_recall(evaluation: COCOeval) -> dict[str, float]:
    images = [each for each in evaluation.evalImgs if each and each["aRng"] == evaluation.params.areaRng[0]]
    counted, matched = (np.hstack([each[key] for each in images]) for key in ("dtIgnore", "dtMatches"))
    counted = counted == 0
    people = sum(np.count_nonzero(each["gtIgnore"] == 0) for each in images)
    scores = {}
    for percent in _OKS_PERCENTS:
        level = np.abs(evaluation.params.iouThrs - percent / 100).argmin()
        right = np.count_nonzero(matched[level, counted[level]])
        scores[f"precision_oks_{percent}"] = right / max(1, counted[level].sum())
        scores[f"recall_oks_{percent}"] = right / max(1, people)
    return scores

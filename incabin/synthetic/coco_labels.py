"""Exact COCO labels for simulated frames."""

from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from incabin.synthetic.body import Body
from incabin.synthetic.sensors import Exposure
from incabin.synthetic.shapes import Material

_PAIRS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
LANDMARKS = ("nose", *(f"{side}_{part}" for part in _PAIRS for side in ("left", "right")), "upper_sternum")
_CATEGORIES = [{"id": 1, "name": "person", "keypoints": LANDMARKS}, {"id": 2, "name": "seat_belt"}]
_JOINTS = ("elbow", "wrist", "knee", "ankle")

Labels = tuple[dict[str, Any], list[dict[str, Any]]]
"""One image, and its annotations."""


def label(file_name: str, exposure: Exposure, body: Body | None) -> Labels:
    camera, (materials,) = exposure.camera, exposure.materials
    annotations = []
    if body is not None:
        points = [_keypoint(name, body.landmarks[name][0], exposure) for name in LANDMARKS]
        keypoints = {
            "keypoints": [value for point in points for value in point],
            "num_keypoints": sum(point[2] > 0 for point in points),
        }
        annotations.append(_region(1, materials >= Material.TRUNK) | keypoints)
    if (belt := materials == Material.BELT).any():
        encoded = rle.encode(np.asfortranarray(belt))
        annotations.append(
            _region(2, belt) | {"segmentation": encoded | {"counts": encoded["counts"].decode()}}
        )
    return {"file_name": file_name, "height": camera.height, "width": camera.width}, annotations


def _keypoint(name: str, point: np.ndarray, exposure: Exposure) -> tuple[float, float, int]:
    camera = exposure.camera
    u, v = camera.pixels(point).tolist()
    if not (0 <= u <= camera.width - 1 and 0 <= v <= camera.height - 1):
        return 0, 0, 0
    under_the_skin_m = 0.1 if name.endswith(_JOINTS) else 0.02
    hidden = camera.local(point)[2] - exposure.depth[0, round(v), round(u)] > under_the_skin_m
    return round(u, 2), round(v, 2), 1 if hidden else 2


def _region(category: int, mask: np.ndarray) -> dict[str, Any]:
    return {
        "category_id": category,
        "iscrowd": 0,
        "area": int(mask.sum()),
        "bbox": cv2.boundingRect(mask.view(np.uint8)),
    }


def coco_document(frames: list[Labels]) -> dict[str, Any]:
    annotations = [
        {"image_id": number} | each for number, (_, labels) in enumerate(frames, 1) for each in labels
    ]
    return {
        "info": {"description": "Synthetic: exact labels from incabin's cabin simulator"},
        "categories": _CATEGORIES,
        "images": [{"id": number} | image for number, (image, _) in enumerate(frames, 1)],
        "annotations": [{"id": number} | annotation for number, annotation in enumerate(annotations, 1)],
    }

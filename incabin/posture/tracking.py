"""Follows the occupant's box from frame to frame, so that the detector runs only when it must."""

import numpy as np
import torch
from torchvision.ops import box_iou

from incabin.posture.detectors import Detect
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.sighting import Sighting

FADED = 0.7
"""The detector is asked again when the keypoints' confidence falls to this share of what it was,"""
DRIFT = 0.2
"""when they have moved by this share of the box's width,"""
OLDEST_FRAMES = 150
"""or after this many frames."""
EMPTY_FRAMES = 15
"""An empty seat is searched this often, and whenever the keypoint network sees someone in it."""
_SAME_PERSON_IOU = 0.3
_SMALL_SHARE, _CLEARLY_LARGER = 0.25, 1.5
"""Someone who fills little of the image may sit in the rear, and gives way to a clearly larger person."""


def untracked(model: KeypointModel, detect: Detect, image: np.ndarray) -> Sighting:
    """As the paper does: the largest person that the detector is sure of."""
    boxes = detect(image)
    return _look(model, image, boxes[0]) if len(boxes) else Sighting.blank(occupied=False)


def _look(model: KeypointModel, image: np.ndarray, box: np.ndarray) -> Sighting:
    (sighting,) = model.look([image], [box])
    return sighting._replace(occupied=model.spec.inputs.make_a_person(sighting.found))


class Track:
    def __init__(self, model: KeypointModel, detect: Detect) -> None:
        self.model, self.detect = model, detect
        self.anchor: Sighting | None = None
        """What was seen in the detector's last box."""
        self.box: np.ndarray | None = None
        self.age = OLDEST_FRAMES

    def follow(self, image: np.ndarray) -> Sighting:
        self.age += 1
        box = np.array([0.0, 0, image.shape[1], image.shape[0]]) if self.box is None else self.box
        seen = _look(self.model, image, box)
        if self.anchor is None:
            settled = not seen.occupied and self.age < EMPTY_FRAMES
        else:
            small = _area(box) < _SMALL_SHARE * image.shape[0] * image.shape[1]
            settled = self._holds(seen, self.anchor) and self.age < (EMPTY_FRAMES if small else OLDEST_FRAMES)
        if not settled:
            seen = self._detected(image, seen, box)
        if self.anchor is None:
            return Sighting.blank(occupied=False)
        self.box = self.anchor.box + np.tile(_shift_px(seen, self.anchor), 2)
        return seen

    def _holds(self, seen: Sighting, anchor: Sighting) -> bool:
        assert anchor.box is not None
        near = np.linalg.norm(_shift_px(seen, anchor)) < DRIFT * (anchor.box[2] - anchor.box[0])
        return bool(seen.occupied and seen.confidence >= FADED * anchor.confidence and near)

    def _detected(self, image: np.ndarray, seen: Sighting, box: np.ndarray) -> Sighting:
        boxes, self.age = self.detect(image), 0
        followed = self.anchor is not None and seen.occupied
        if len(boxes):
            overlaps = box_iou(torch.tensor(boxes[:, :4]).float(), torch.tensor(box[None]).float())[
                :, 0
            ].numpy()
            followed &= _area(boxes[0]) < _CLEARLY_LARGER * _area(box)
            if overlaps.max() >= _SAME_PERSON_IOU or not followed:
                seen = _look(self.model, image, boxes[overlaps.argmax() if followed else 0])
                self.anchor = seen if seen.occupied else None
                return seen
        # Detectors miss unusual postures, so clear keypoints keep the track alive without them.
        clear = followed and self.anchor is not None and seen.confidence >= FADED**2 * self.anchor.confidence
        self.anchor = seen._replace(scores=self.anchor.scores) if clear and self.anchor else None
        return seen


def _area(box: np.ndarray) -> float:
    return float((box[2:4] - box[:2]).prod())


def _shift_px(seen: Sighting, anchor: Sighting) -> np.ndarray:
    both = seen.found & anchor.found
    return np.median((seen.pixels - anchor.pixels)[both], axis=0) if both.any() else np.zeros(2)

"""How labelled images are varied for training. Each preset turns on what it uses."""

from dataclasses import dataclass
from typing import NamedTuple

import albumentations as A
import cv2
import numpy as np

from incabin.io.images import resize
from incabin.posture.labels import Person
from incabin.posture.skeleton import HIPS, KEYPOINTS, MIRRORED, SHOULDERS
from incabin.posture.window import Window, extent

_ROTATION_CHANCE = 0.6
_LOWER_BODY = np.isin(range(len(KEYPOINTS)), range(HIPS[0], HIPS[0] + 6))
_LEAST_FOR_HALF_BODY = 9
_HALF_BODY_MARGIN = 1.2


class Sample(NamedTuple):
    image: np.ndarray
    belt: np.ndarray
    """From 0 to 255, so that its edge is kept to a fraction of a pixel."""
    keypoints: np.ndarray
    labelled: np.ndarray


@dataclass(frozen=True)
class ImageAugmentation:
    """How training images are varied.

    Args:
        flip: Train on mirror images too, with left and right swapped, so that the model knows both seats.
        rotation_deg: The standard deviation of the rotation.
        zoom: The largest relative change of size.
        stretch: The largest relative change of proportions.
        shift: The largest shift, as a share of the window's side.
        half_body: The chance that a top-down network sees only the upper or the lower body.
        quarter_turns: The chance of a turn by 90, 180 or 270 degrees. The input must be square.
        cutout: The chance of eight black patches of up to 8x8 pixels.
        light: The largest change of brightness and of contrast,
        light_chance: and its chance.
        grid_distortion: Its chance. The keypoints of such an image are not trained on.
        hue_shift: The chance of a shift in hue, saturation and value.
        recolour: The chance of other colours, or of none.
        shade: The chance of bands of shade, from broad shadows to the stripes of a shirt.
        camouflage: The chance that the belt takes nearly the colour of what is around it.
        smudge: The chance that a patch of the chest, but for the belt, is smeared. Without it, a network
            finds the sternum by a skin marker, or by the pattern of a shirt that it knows.
    """

    flip: bool = False
    rotation_deg: float = 0
    zoom: float = 0
    stretch: float = 0
    shift: float = 0
    half_body: float = 0
    quarter_turns: float = 0
    cutout: float = 0
    light: float = 0
    light_chance: float = 0
    grid_distortion: float = 0
    hue_shift: float = 0
    recolour: float = 0
    shade: float = 0
    camouflage: float = 0
    smudge: float = 0

    def box(self, person: Person, rng: np.random.Generator) -> np.ndarray:
        labelled = person.keypoints[:, 2] > 0
        half = labelled & ((rng.random() < 0.3) == _LOWER_BODY)
        if rng.random() >= self.half_body or labelled.sum() < _LEAST_FOR_HALF_BODY or half.sum() < 3:
            return person.box
        points = person.keypoints[half, :2]
        return extent(points + (_HALF_BODY_MARGIN - 1) * (points - points.mean(axis=0)))

    def __call__(self, sample: Sample, window: Window, rng: np.random.Generator) -> Sample:
        """From a whole image to the network's input."""
        sample = self._moved(sample, window, rng)
        if rng.random() < self.grid_distortion:
            distort = A.Compose([A.GridDistortion(p=1)], seed=int(rng.integers(2**31)))
            bent = distort(image=sample.image, mask=sample.belt)
            sample = Sample(bent["image"], bent["mask"], sample.keypoints, np.zeros_like(sample.labelled))
        image = sample.image.astype(np.float32)
        if rng.random() < self.smudge:
            image = _smudged(image, sample, rng)
        if rng.random() < self.camouflage:
            image = _camouflaged(image, sample.belt / np.float32(255), rng)
        if rng.random() < self.shade:
            image *= _bands(image.shape[:2], rng)[..., None]
        varied = self._library_steps(int(rng.integers(2**31)))(
            image=image.clip(0, 255).astype(np.uint8), mask=sample.belt, keypoints=sample.keypoints
        )
        return Sample(varied["image"], varied["mask"], np.asarray(varied["keypoints"]), sample.labelled)

    def _moved(self, sample: Sample, window: Window, rng: np.random.Generator) -> Sample:
        """Warped at the image's own resolution, so that it is scaled down exactly as in analysis."""
        mirrored = self.flip and rng.random() < 0.5
        angle_deg = self.rotation_deg * np.clip(rng.normal(), -2, 2) if rng.random() < _ROTATION_CHANCE else 0
        zoom, stretch, *shift = rng.uniform(-1, 1, 4) * [self.zoom, self.stretch, self.shift, self.shift]
        linear = cv2.getRotationMatrix2D((0, 0), float(angle_deg), 1 + zoom)[:, :2]
        linear = linear * [(1 + stretch) * (-1 if mirrored else 1), 1]
        sides = np.array(window.size[::-1])
        middle = (sides - 1) / 2
        offset = middle + shift * sides - linear @ (window.corner + middle)
        image, belt = (
            resize(cv2.warpAffine(plane, np.c_[linear, offset], sides.tolist()), *window.input_size)
            for plane in sample[:2]
        )
        keypoints = window.to_input(sample.keypoints @ linear.T + offset + window.corner)
        order = MIRRORED if mirrored else slice(None)
        return Sample(image, belt, keypoints[order], sample.labelled[order])

    def _library_steps(self, seed: int) -> A.Compose:
        """With the grid distortion, the first four are Appendix F's five."""
        colours = [A.ChannelShuffle(), A.ColorJitter(0, 0, (0.3, 2), 0.5), A.ToGray()]
        return A.Compose(
            [
                A.RandomRotate90(p=min(1, self.quarter_turns * 4 / 3)),  # One draw in four is no turn.
                A.CoarseDropout((8, 8), (1, 8), (1, 8), p=self.cutout),
                A.RandomBrightnessContrast(
                    self.light, self.light, brightness_by_max=False, p=self.light_chance
                ),
                A.HueSaturationValue(20, 30, 20, p=self.hue_shift),
                A.OneOf(colours, p=self.recolour),
                A.RandomGamma((65, 150), p=self.recolour),
            ],
            keypoint_params=A.KeypointParams("xy", remove_invisible=False),
            seed=seed,
        )


def _camouflaged(image: np.ndarray, belt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    around = cv2.dilate(belt, np.ones((7, 7))) - belt > 0.9
    if not (around.any() and (belt > 0.9).any()):
        return image
    own, wanted = (np.median(image[part], axis=0) + 1 for part in (belt > 0.9, around))
    wanted *= np.exp(rng.choice([-1, 1]) * rng.uniform(0.08, 0.3))
    # Edge pixels are part webbing and part clothing; only the first part changes.
    return image * (1 + belt[..., None] * (wanted - own) / (belt[..., None] * (own - wanted) + wanted))


def _smudged(image: np.ndarray, sample: Sample, rng: np.random.Generator) -> np.ndarray:
    if not sample.labelled[SHOULDERS].all():
        return image
    left, right = sample.keypoints[SHOULDERS]
    half_width = float(np.linalg.norm(left - right)) / 2
    # An ellipse, well astray, so that its outline does not give the keypoints away.
    centre = (left + right) / 2 + half_width * rng.uniform([-0.6, 0], [0.6, 1])
    outline = centre.tolist(), (half_width * rng.uniform(1, 2.2, 2)).tolist(), rng.uniform(0, 180)
    region = cv2.ellipse(np.zeros(image.shape[:2], np.float32), outline, 1, -1)
    cloth = region * (1 - sample.belt / np.float32(255))
    sigma = max(0.5, half_width * rng.uniform(0.1, 0.3))
    smeared = cv2.GaussianBlur(image * cloth[..., None], None, sigma)
    smeared /= cv2.GaussianBlur(cloth, None, sigma)[..., None] + 1e-6
    return image + (smeared - image) * (cloth * cv2.GaussianBlur(region, None, 1.5))[..., None]


def _bands(size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    rows, columns = (np.arange(side, dtype=np.float32) / max(size) for side in size)
    gain = np.ones(size, np.float32)
    for _ in range(rng.integers(1, 4)):
        cycles, direction, phase = np.exp(rng.uniform(0, 3.5)), *rng.uniform(0, 2 * np.pi, 2)
        wave = 2 * np.pi * cycles * (np.cos(direction) * rows[:, None] + np.sin(direction) * columns) + phase
        gain *= 1 + rng.uniform(0, 0.25) / cycles**0.25 * np.tanh(rng.uniform(1, 5) * np.sin(wave))
    return gain

"""The one way in which an image becomes a network's input, and positions go back."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from incabin.io.images import resize

Size = tuple[int, int]
"""Height and width."""

BOX_MARGIN = 1.25
_MULTIPLE = 32


def input_size(image_size: tuple[int, ...], pixels: int) -> Size:
    """About this many pixels in the image's proportions, in sides that an encoder can halve five times."""
    scale = (pixels / (image_size[0] * image_size[1])) ** 0.5
    height, width = (max(2, round(side * scale / _MULTIPLE)) * _MULTIPLE for side in image_size[:2])
    return height, width


@dataclass(frozen=True)
class Window:
    """A rectangle of an image, scaled to the input's size. Where it reaches past the image, it is black."""

    corner: tuple[int, int]
    """Left and top."""
    size: Size
    input_size: Size

    @classmethod
    def stretched(cls, image_size: tuple[int, ...], input_size: Size) -> Self:
        return cls((0, 0), (image_size[0], image_size[1]), input_size)

    @classmethod
    def letterbox(cls, image_size: tuple[int, ...], input_size: Size) -> Self:
        """The whole image in its own proportions, padded at the right or the bottom."""
        return cls((0, 0), _covering(image_size[0], image_size[1], input_size), input_size)

    @classmethod
    def around(cls, box: np.ndarray, input_size: Size) -> Self:
        """A box (left, top, right, bottom) with a margin, widened to the input's proportions."""
        width, height = np.maximum(BOX_MARGIN * (box[2:4] - box[:2]), 8)
        size = _covering(height, width, input_size)
        left, top = np.rint((box[:2] + box[2:4] - size[::-1]) / 2).astype(int).tolist()
        return cls((left, top), size, input_size)

    @property
    def _scales(self) -> np.ndarray:
        return np.divide(self.input_size, self.size)[::-1]

    def fit(self, image: np.ndarray) -> np.ndarray:
        (left, top), (height, width) = self.corner, self.size
        inside = image[max(0, top) : max(0, top + height), max(0, left) : max(0, left + width)]
        if not inside.size:
            return np.zeros((*self.input_size, *image.shape[2:]), image.dtype)
        above, before = max(0, -top), max(0, -left)
        below, after = height - above - inside.shape[0], width - before - inside.shape[1]
        return resize(
            cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_CONSTANT), *self.input_size
        )

    def to_input(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.corner + 0.5) * self._scales - 0.5

    def to_image(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels + 0.5) / self._scales - 0.5 + self.corner

    def restore(self, plane: np.ndarray, image_size: tuple[int, ...]) -> np.ndarray:
        """A map of a window that starts at the image's corner, at the image's size."""
        return resize(plane, *self.size)[: image_size[0], : image_size[1]]


def _covering(height: float, width: float, proportions: Size) -> Size:
    scale = max(height / proportions[0], width / proportions[1])
    return math.ceil(scale * proportions[0] - 1e-6), math.ceil(scale * proportions[1] - 1e-6)


def extent(pixels: np.ndarray) -> np.ndarray:
    """The box around some points: left, top, right, bottom."""
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])

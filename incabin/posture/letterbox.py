"""The one way in which an image becomes a network's input, and positions go back."""

from dataclasses import dataclass

import cv2
import numpy as np

from incabin.io.images import resize

_MULTIPLE = 32


def input_size(image_size: tuple[int, ...], pixels: int) -> tuple[int, int]:
    """About this many pixels in the image's proportions, in sides that an encoder can halve five times."""
    scale = (pixels / (image_size[0] * image_size[1])) ** 0.5
    height, width = (max(2, round(side * scale / _MULTIPLE)) * _MULTIPLE for side in image_size[:2])
    return height, width


@dataclass(frozen=True)
class Letterbox:
    """Scales an image to fit, keeping its proportions, and pads it at the right and the bottom."""

    image_size: tuple[int, ...]
    input_size: tuple[int, int]

    @property
    def content_size(self) -> tuple[int, int]:
        scale = min(self.input_size[0] / self.image_size[0], self.input_size[1] / self.image_size[1])
        return max(1, round(self.image_size[0] * scale)), max(1, round(self.image_size[1] * scale))

    @property
    def _scales(self) -> np.ndarray:
        return np.divide(self.content_size, self.image_size[:2])[::-1]

    def fit(self, image: np.ndarray) -> np.ndarray:
        bottom, right = np.subtract(self.input_size, self.content_size).tolist()
        return cv2.copyMakeBorder(resize(image, *self.content_size), 0, bottom, 0, right, cv2.BORDER_CONSTANT)

    def to_input(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels + 0.5) * self._scales - 0.5

    def to_image(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels + 0.5) / self._scales - 0.5

    def restore(self, plane: np.ndarray) -> np.ndarray:
        """A map of the input's size, at the image's size."""
        height, width = self.content_size
        return resize(plane[:height, :width], *self.image_size[:2])

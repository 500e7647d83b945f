"""What passes from the data to the networks."""

from typing import NamedTuple

import numpy as np
from torch import Tensor


class TrainingBatch(NamedTuple):
    images: Tensor  # (image, height, width, 3), as the network's windows
    belts: Tensor  # (image, height, width): the share of each pixel that is webbing
    belt_labelled: Tensor  # (image,)
    keypoints: Tensor  # (image, keypoint, 2), in pixels of the input
    keypoint_weights: Tensor  # (image, keypoint): Table 7's, and 0 with no label
    occupied: Tensor  # (image,)
    occupancy_labelled: Tensor  # (image,)


class EvaluationBatch(NamedTuple):
    """Whole images, so that a model is scored through the very code that analyses recordings."""

    ids: list[int]
    images: list[np.ndarray]

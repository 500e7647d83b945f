"""What passes from the data to the network in training."""

from typing import NamedTuple

from torch import Tensor


class OccupantBatch(NamedTuple):
    ids: Tensor  # (image,)
    images: Tensor  # (image, height, width, 3), letterboxed
    belts: Tensor  # (image, height, width): the share of each pixel that is webbing
    belt_labelled: Tensor  # (image,)
    keypoints: Tensor  # (image, keypoint, 2), in pixels of the input
    keypoint_labelled: Tensor  # (image, keypoint)
    occupied: Tensor  # (image,)
    occupancy_labelled: Tensor  # (image,)

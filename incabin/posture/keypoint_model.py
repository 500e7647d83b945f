"""Top-down keypoints: a network that is shown one person's box, and places the keypoints in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from incabin.io.errors import UserError
from incabin.posture import hrnet, mmpose_network
from incabin.posture.base_model import IMAGENET_MEAN, IMAGENET_STD, Colour, Inputs, PostureModel
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import KEYPOINTS, SHOULDERS, keypoint_index
from incabin.posture.window import Size, Window
from incabin.runtime.weights import COCO, read_weights, require_fit


@dataclass(frozen=True)
class KeypointSpec:
    network: str
    size: Size
    flip_test: bool
    inputs: Inputs
    mmpose: dict[str, Any] | None = None
    """For an mmpose network, the parts of its config that build it."""
    mean: Colour = IMAGENET_MEAN
    std: Colour = IMAGENET_STD
    keypoint_threshold: float = 0.2

    def window(self, image_size: tuple[int, ...], box: np.ndarray | None = None) -> Window:
        return Window.letterbox(image_size, self.size) if box is None else Window.around(box, self.size)


class KeypointModel(PostureModel):
    task = "keypoints"
    spec_type = KeypointSpec
    spec: KeypointSpec
    int8_candidates = "*"

    def __init__(self, spec: KeypointSpec) -> None:
        super().__init__(spec)
        self.network: hrnet.HRNet | mmpose_network.MMPoseNetwork = (
            mmpose_network.MMPoseNetwork(spec.mmpose) if spec.mmpose else hrnet.HRNet(spec.network)
        )

    @classmethod
    def started(
        cls,
        network: str,
        weights: str | None,
        size: Size = hrnet.SIZE,
        flip_test: bool = True,
        inputs: Inputs | None = None,
    ) -> Self:
        """A timm HRNet or an mmpose config, widened to our skeleton. With no `inputs`, the stock model."""
        settings: dict[str, Any] = {"size": size}
        if network.startswith("hrnet_"):
            names, address = [*KEYPOINTS[:-1]], hrnet.COCO_WEIGHTS.get(network)
        else:
            settings, names, address = mmpose_network.read_config(network, widened=inputs is not None)
        rows = {index: row for row, name in enumerate(names) if (index := keypoint_index(name)) is not None}
        stock = Inputs(size, tuple(KEYPOINTS[index] for index in sorted(rows)), False, False, False, ())
        inputs = replace(inputs, belt=False, empty_seats=False) if inputs else stock
        model = cls(KeypointSpec(network, flip_test=flip_test, inputs=inputs, **settings))
        if weights == COCO and address is None:
            raise UserError(f"{network} has no published weights. Name a file, or null for random weights.")
        if weights is not None:
            model._load_widened(
                read_weights(address if weights == COCO and address else weights), names, rows
            )
        return model.eval()

    def _load_widened(self, tensors: dict[str, Tensor], names: Sequence[str], rows: dict[int, int]) -> None:
        """A keypoint that the weights lack, such as the sternum, starts as the mean of the shoulders."""
        network = self.network.published_layout
        for name, own in network.state_dict().items():
            tensor = tensors.get(name)
            if tensor is not None and own.ndim and len(tensor) * len(KEYPOINTS) == len(own) * len(names):
                parts = tensor.unflatten(0, (len(names), -1))
                new = parts[[rows.get(index, 0) for index in SHOULDERS]].mean(dim=0)
                tensors[name] = torch.cat(
                    [parts[rows[i]] if i in rows else new for i in range(len(KEYPOINTS))]
                )
        require_fit(network, tensors, f"These are not pose weights for {self.spec.network}")
        network.load_state_dict(tensors, strict=False)

    @torch.inference_mode()
    def look(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[Sighting]:
        """The person in each image's box, which is left, top, right, bottom."""
        if not len(images):
            return []
        windows = [self.spec.window(image.shape, box) for image, box in zip(images, boxes, strict=True)]
        crops = self.batch([window.fit(image) for window, image in zip(windows, images, strict=True)])
        pixels, scores = self.network.locate(self.normalised(crops), self.spec.flip_test)
        scores = np.where(self.spec.inputs.known, scores.clip(0, 1), np.nan)
        return [
            Sighting.of_scores(
                window.to_image(pixels[i]), scores[i], self.spec.keypoint_threshold, images[i].shape
            )._replace(box=boxes[i][:4])
            for i, window in enumerate(windows)
        ]

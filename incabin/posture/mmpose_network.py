"""Any of mmpose's top-down networks, with its own targets, loss and decoding, on our crops and skeleton."""

import json
import re
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from incabin.io.errors import UserError
from incabin.posture import openmmlab
from incabin.posture.skeleton import KEYPOINTS, MIRRORED, keypoint_index
from incabin.runtime.fast_path import heavy

_REGISTERED_NAME = re.compile(r"((mmpose|mmdet|mmpretrain)\.)?\w+")


def read_config(name: str, *, widened: bool) -> tuple[dict[str, Any], list[str], str | None]:
    """The settings for a `KeypointSpec`, the config's own keypoints, and its published weights.

    A stock network is not widened: RTMPose's keypoints attend to each other, so a new one moves the rest.
    """
    config, address = openmmlab.read_config(name)
    model = config.to_dict().get("model", {})
    if model.get("type") != "TopdownPoseEstimator":
        raise UserError(
            f"{name} is not a top-down pose config. Name one whose model is a TopdownPoseEstimator."
        )
    meta = openmmlab.module("mmpose.apis.inference").dataset_meta_from_config(config, "train")
    names = list(meta["keypoint_id2name"].values()) if meta else list(KEYPOINTS[:-1])
    outputs = KEYPOINTS if widened else names
    for key in model["head"].keys() & {"out_channels", "num_joints"}:
        model["head"][key] = len(outputs)
    model.get("test_cfg", {}).pop("output_keypoint_indices", None)
    preprocessor = model.pop("data_preprocessor")
    steps = config.to_dict().get("train_pipeline", [])
    encoder = next((s["encoder"] for s in steps if s["type"] == "GenerateTarget"), model["head"]["decoder"])
    settings = {
        "size": tuple(model["head"]["decoder"]["input_size"][::-1]),
        "mean": tuple(preprocessor["mean"]),
        "std": tuple(preprocessor["std"]),
        "mmpose": json.loads(json.dumps({"model": model, "encoder": encoder, "keypoints": outputs})),
    }
    if not preprocessor.get("bgr_to_rgb"):
        raise UserError(
            f"{name} takes BGR images. Name a config with bgr_to_rgb, as all published ones have."
        )
    return settings, names, address


def _buildable(part: Any) -> Any:
    """mmengine would import any dotted `type`, so a stranger's model.json may name only registered parts."""
    if isinstance(part, list):
        items = [_buildable(item) for item in part]
        return items if any(isinstance(item, dict) for item in items) else tuple(items)
    if not isinstance(part, dict):
        return part
    if not _REGISTERED_NAME.fullmatch(str(part.get("type", "none"))):
        raise UserError(f"{part['type']} is not a part of mmpose or mmdet, so it is not loaded.")
    return {key: _buildable(value) for key, value in part.items() if key not in ("init_cfg", "pretrained")}


class MMPoseNetwork(nn.Module):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        settings = _buildable(settings)
        openmmlab.module("mmpose.utils").register_all_modules()
        engine, transforms = openmmlab.module("mmengine"), openmmlab.module("mmpose.datasets.transforms")
        estimator = openmmlab.module("mmpose.registry").MODELS.build(engine.ConfigDict(settings["model"]))
        self.estimator = openmmlab.module("mmengine.model").revert_sync_batchnorm(estimator)
        self.encode, self.pack = transforms.GenerateTarget(settings["encoder"]), transforms.PackPoseInputs()
        if "num_stages" not in settings["model"]["head"]:  # Any other head reads only the last level.
            self.estimator.extract_feat = lambda crops: (self._features(crops),)
        ours = [keypoint_index(name) for name in settings["keypoints"]]
        self.rows = [ours.index(index) if index in ours else 0 for index in range(len(KEYPOINTS))]
        self.mirrored = [
            row if index is None else self.rows[MIRRORED[index]] for row, index in enumerate(ours)
        ]

    @property
    def published_layout(self) -> nn.Module:
        return self.estimator

    @heavy
    def _features(self, crops: Tensor) -> Tensor:
        return type(self.estimator).extract_feat(self.estimator, crops)[-1]

    def _described(self, crops: Tensor) -> dict[str, Any]:
        """Each crop is an image of its own, so mmpose's way back to the image changes nothing."""
        size = np.array([crops.shape[3], crops.shape[2]], np.float32)
        return {
            "img": np.zeros((1, 1, 3), np.uint8),  # Packing needs one; the crops go to the network directly.
            "bbox": np.array([[0, 0, *size]]),
            "bbox_score": np.ones(1),
            "input_size": size,
            "input_center": size / 2,
            "input_scale": size,
            "flip_indices": self.mirrored,
        }

    def loss(self, crops: Tensor, pixels: Tensor, weights: Tensor) -> Tensor:
        samples = []
        for points, weight in zip(pixels.cpu().numpy(), weights.cpu().numpy(), strict=True):
            labels = {"keypoints": points[None], "keypoints_visible": weight[None]}
            sample = self.pack(self.encode(self._described(crops) | labels))["data_samples"]
            samples.append(sample.to(crops.device))
        with torch.autocast(crops.device.type, enabled=False):  # Its accuracy figures need NumPy's types.
            losses = self.estimator.loss(crops, samples)
        return torch.stack([value for name, value in losses.items() if "loss" in name]).sum()

    def locate(self, crops: Tensor, flip_test: bool) -> tuple[np.ndarray, np.ndarray]:
        self.estimator.test_cfg["flip_test"] = flip_test
        samples = [self.pack(self._described(crops))["data_samples"] for _ in crops]
        with torch.autocast(crops.device.type, enabled=False):
            found = [sample.pred_instances for sample in self.estimator.predict(crops, samples)]
        pixels, scores = (
            np.concatenate([each.get(key) for each in found]) for key in ("keypoints", "keypoint_scores")
        )
        return pixels[:, self.rows], scores[:, self.rows]

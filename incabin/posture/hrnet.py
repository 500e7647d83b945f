"""HRNet for pose: timm's network at its finest level, and a pointwise head. mmpose's weights fit it."""

import numpy as np
import timm
import torch
from torch import Tensor, nn

from incabin.io.errors import UserError, some
from incabin.posture.heatmaps import peaks
from incabin.posture.losses import heatmap_loss
from incabin.posture.skeleton import KEYPOINTS, MIRRORED
from incabin.runtime.fast_path import heavy

SIZE, STRIDE = (384, 288), 4
SIGMA_SHARE = 1 / 32
"""Of the heatmap's height: 3 cells at 384x288."""

_ZOO = "https://download.openmmlab.com/mmpose/v1/body_2d_keypoint/topdown_heatmap/coco"
COCO_WEIGHTS = {
    "hrnet_w32": f"{_ZOO}/td-hm_hrnet-w32_8xb64-210e_coco-384x288-ca5956af_20220909.pth",
    "hrnet_w48": f"{_ZOO}/td-hm_hrnet-w48_8xb32-210e_coco-384x288-c161b7de_20220915.pth",
}


class HRNet(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise UserError(f"timm has no {name}. It has {some(timm.list_models('hrnet_*'), most=20)}.")
        self.backbone = timm.create_model(name, features_only=True, feature_location="", out_indices=[1])
        last_stage = self.backbone.get_submodule("stage4")[-1]  # type: ignore[index]
        # Only the finest level is used, so nothing is fused into the others.
        last_stage.fuse_layers = last_stage.fuse_layers[:1]
        final_layer = nn.Conv2d(last_stage.num_in_chs[0], len(KEYPOINTS), 1)
        nn.init.normal_(final_layer.weight, std=0.001)
        nn.init.zeros_(final_layer.bias)  # type: ignore[arg-type]
        self.head = nn.ModuleDict({"final_layer": final_layer})
        self.to(memory_format=torch.channels_last)

    @property
    def published_layout(self) -> nn.Module:
        return self

    @heavy
    def forward(self, crops: Tensor) -> Tensor:
        """Heatmaps that peak at 1. Cell 0 lies on pixel 0, as in COCO's pose weights."""
        (features,) = self.backbone(crops)
        return self.head["final_layer"](features).float()

    def loss(self, crops: Tensor, pixels: Tensor, weights: Tensor) -> Tensor:
        heatmaps = self(crops)
        return heatmap_loss(heatmaps, pixels / STRIDE, weights, max(1, SIGMA_SHARE * heatmaps.shape[2]))

    def locate(self, crops: Tensor, flip_test: bool) -> tuple[np.ndarray, np.ndarray]:
        if flip_test:
            # Mirrored about the cells' middle, not the pixels', the two sets of heatmaps line up exactly.
            straight, mirrored = self(torch.cat([crops, crops.flip(-1).roll(1 - STRIDE, -1)])).chunk(2)
            heatmaps = (straight + mirrored[:, MIRRORED].flip(-1)) / 2
        else:
            heatmaps = self(crops)
        cells, log_peaks = peaks(heatmaps.clamp(min=1e-6).log())
        return STRIDE * cells.cpu().numpy(), log_peaks.exp().cpu().numpy()

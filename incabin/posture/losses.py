"""Losses for the belt and the keypoints. What has no label takes no part in them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from incabin.posture.heatmaps import centres, gaussians

IOU_WEIGHT = 0.8
DISTANCE_WEIGHT = 0.5
_SPECK_CELLS = 4


def belt_loss(logits: Tensor, masks: Tensor, labelled: Tensor) -> Tensor:
    """Appendix F's: Dice + BCE + 0.8 IoU, pooled over the batch's labelled images. Logits may be coarser."""
    logits = F.interpolate(logits[:, None], masks.shape[1:], mode="bilinear")[:, 0]
    weights = labelled[:, None, None].float()
    beliefs, masks = logits.sigmoid() * weights, masks * weights
    overlap, total = (beliefs * masks).sum(), (beliefs + masks).sum()
    dice, iou = (2 * overlap + 1) / (total + 1), (overlap + 1) / (total - overlap + 1)
    entropy = F.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean(dim=(1, 2))
    return (1 - dice) + weighted_mean(entropy, labelled) + IOU_WEIGHT * (1 - iou)


def small_belt_loss(logits: Tensor, masks: Tensor, labelled: Tensor) -> Tensor:
    """Dice for each image apart. Pooled, a mostly hidden belt hardly counts, yet it decides the state."""
    beliefs, masks = logits.sigmoid(), F.avg_pool2d(masks, masks.shape[1] // logits.shape[1])
    overlap, total = (beliefs * masks).sum(dim=(1, 2)), (beliefs.square() + masks.square()).sum(dim=(1, 2))
    return weighted_mean(1 - (2 * overlap + _SPECK_CELLS) / (total + _SPECK_CELLS), labelled)


def keypoint_loss(log_heatmaps: Tensor, cells: Tensor, weights: Tensor, sigma: float) -> Tensor:
    """KL divergence from a Gaussian at each keypoint. For one outside the image, the target is flat.

    Near its target that loss is flat too, so the distance of the heatmap's centre, in cells, is added.
    """
    height, width = log_heatmaps.shape[-2:]
    inside = ((cells > -1) & (cells < cells.new_tensor([width, height]))).all(dim=-1)
    targets = torch.where(inside[..., None, None], gaussians(cells, height, width, sigma), 1)
    targets = targets / targets.sum(dim=(-2, -1), keepdim=True)
    divergence = F.kl_div(log_heatmaps, targets, reduction="none").sum(dim=(-2, -1))
    distance = (centres(log_heatmaps.exp(), cells, sigma) - cells).abs().sum(dim=-1)
    return weighted_mean(divergence + DISTANCE_WEIGHT * distance * inside, weights)


def heatmap_loss(heatmaps: Tensor, cells: Tensor, weights: Tensor, sigma: float) -> Tensor:
    """HRNet's: the squared difference from a Gaussian of height 1, here as a share of that Gaussian's own."""
    squared = (heatmaps - gaussians(cells, heatmaps.shape[-2], heatmaps.shape[-1], sigma)).square()
    return weighted_mean(squared.sum(dim=(-2, -1)) / (torch.pi * sigma**2), weights)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)

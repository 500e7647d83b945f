"""Keypoints as Gaussian heatmaps, and back. Positions are in heatmap cells, with centres at whole numbers."""

import torch
from torch import Tensor

_REACH_SIGMAS = 4


def gaussians(positions: Tensor, height: int, width: int, sigma: float) -> Tensor:
    """(…, 2) → (…, height, width), with a peak of 1."""
    along_rows, along_columns = (
        torch.exp(
            -0.5 * ((torch.arange(size, device=positions.device) - positions[..., axis, None]) / sigma) ** 2
        )
        for axis, size in ((1, height), (0, width))
    )
    return along_rows[..., :, None] * along_columns[..., None, :]


def peaks(log_heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """Each heatmap's peak, to a fraction of a cell, and its logarithmic height.

    A Gaussian's logarithm is a parabola. One is fitted to the three rows and columns around the top cell.
    """
    height, width = log_heatmaps.shape[-2:]
    flat = log_heatmaps.flatten(-2)
    top, cell = flat.max(dim=-1)
    centre = torch.stack([(cell % width).clamp(1, width - 2), (cell // width).clamp(1, height - 2)], dim=-1)
    steps = torch.arange(-1, 2, device=flat.device)
    around = (centre[..., 1] * width + centre[..., 0])[..., None] + (steps[:, None] * width + steps).flatten()
    patch = flat.gather(-1, around).unflatten(-1, (3, 3))
    before, middle, after = torch.stack([patch.mean(dim=-2), patch.mean(dim=-1)], dim=-2).unbind(dim=-1)
    shift = 0.5 * (after - before) / (2 * middle - before - after).clamp(min=1e-6)
    return centre + shift.clamp(-1.5, 1.5), top


def centres(heatmaps: Tensor, near: Tensor, sigma: float) -> Tensor:
    """The centre of each heatmap's weight around a position, so that a second peak far away has no say."""
    height, width = heatmaps.shape[-2:]
    weights = heatmaps * gaussians(near, height, width, _REACH_SIGMAS * sigma)
    moments = [
        (weights.sum(dim=other) * torch.arange(size, device=weights.device)).sum(dim=-1)
        for other, size in ((-2, width), (-1, height))
    ]
    return torch.stack(moments, dim=-1) / weights.sum(dim=(-2, -1)).clamp(min=1e-12)[..., None]

"""How far a clip is from all that training has shown."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_SHRINKAGE = 0.01


class Familiarity(nn.Module):
    """The Mahalanobis distance to each class. It counts most the ways in which known clips hardly vary."""

    means: Tensor  # (branch, class, channel), whitened
    whitening: Tensor  # (branch, channel, channel)

    def __init__(self, branches: int, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(branches, classes, width))
        self.register_buffer("whitening", torch.zeros(branches, width, width))

    def forward(self, vectors: Tensor) -> Tensor:
        """(clip, branch, channel) → (clip, branch, class)"""
        with torch.autocast(vectors.device.type, enabled=False):
            whitened = torch.einsum("nbi,bio->nbo", vectors, self.whitening)
            return (whitened[:, :, None] - self.means).square().sum(dim=-1).sqrt()

    def fit(self, vectors: Tensor, labels: Tensor) -> None:
        """To (clip, branch, channel) and (clip, branch). A negative label is left out."""
        classes, width = self.means.shape[1:]
        for branch, (points, kinds) in enumerate(zip(vectors.cpu().unbind(1), labels.cpu().T, strict=True)):
            points, members = points[kinds >= 0].double(), F.one_hot(kinds[kinds >= 0], classes).double()
            means = members.T @ points / members.sum(dim=0).clamp(min=1)[:, None]
            spread = points - members @ means
            covariance = spread.T @ spread / max(1, len(spread))
            covariance += torch.eye(width) * (_SHRINKAGE * covariance.diag().mean() + 1e-9)
            whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
            self.whitening[branch], self.means[branch] = whitening, means @ whitening

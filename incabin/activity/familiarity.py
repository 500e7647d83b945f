"""How far a clip is from what training has shown of its class."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from incabin.activity.batches import Features

_SHRINKAGE = 0.01


class Familiarity(nn.Module):
    """A Mahalanobis distance for each source. It counts most the ways in which known clips hardly vary."""

    means: Tensor  # (source, class, channel), whitened
    whitening: Tensor  # (source, channel, channel)
    spreads: Tensor  # (source, class): the mean squared distance of the class's own clips

    def __init__(self, sources: int, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(sources, classes, width))
        self.register_buffer("whitening", torch.zeros(sources, width, width))
        self.register_buffer("spreads", torch.ones(sources, classes))

    def forward(self, features: Features, labels: Tensor) -> Tensor:
        """(clip, source), from the class of each label. Training clips have about 1; an absent source NaN."""
        assert features.outlines is not None
        with torch.autocast(labels.device.type, enabled=False):
            whitened = torch.einsum("nsi,sio->nso", features.outlines.float(), self.whitening)
        means, spreads = (each.transpose(0, 1)[labels] for each in (self.means, self.spreads))
        distances = ((whitened - means).square().sum(dim=-1) / spreads).sqrt()
        return distances.masked_fill(~features.present, torch.nan)

    def fit(self, points: Tensor, present: Tensor, labels: Tensor) -> None:
        """To the outlines of training clips."""
        classes, width = self.means.shape[1:]
        for source, there in enumerate(present.T):
            seen, members = points[there, source].double(), F.one_hot(labels[there], classes).double()
            shares = members.T / members.sum(dim=0).clamp(min=1)[:, None]
            means = shares @ seen
            apart = seen - members @ means
            covariance = apart.T @ apart / max(1, len(apart))
            covariance += torch.eye(width) * (_SHRINKAGE * covariance.diag().mean() + 1e-9)
            whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
            self.whitening[source], self.means[source] = whitening, means @ whitening
            self.spreads[source] = (shares @ (apart @ whitening).square().sum(dim=1)).clamp(min=1)

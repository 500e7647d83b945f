"""How far a clip is from what training has shown of its class, and from other clips of its drive."""

import torch
from torch import Tensor, nn

from incabin.activity.batches import Features

_SHRINKAGE = 0.01


class Familiarity(nn.Module):
    """Mahalanobis distances for each source. They count most the ways in which known clips hardly vary."""

    means: Tensor  # (source, class, channel)
    whitening: Tensor  # (source, channel, channel): of clips of one class
    spreads: Tensor  # (source, class): the mean squared distance of the class's own clips
    drive_whitening: Tensor  # (source, channel, channel): of normal driving in one recording

    def __init__(self, sources: int, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(sources, classes, width))
        self.register_buffer("whitening", torch.zeros(sources, width, width))
        self.register_buffer("spreads", torch.ones(sources, classes))
        self.register_buffer("drive_whitening", torch.zeros(sources, width, width))

    def distances(self, features: Features, labels: Tensor) -> Tensor:
        """(clip, source), from the class of each label. Training clips have about 1; an absent source NaN."""
        spreads = self.spreads.T[labels]
        return (self._whitened(features, labels, self.whitening).square().sum(dim=-1) / spreads).sqrt()

    def places(self, features: Features) -> Tensor:
        """(clip, source, channel). In one recording's normal driving, each channel varies by about 1."""
        return self._whitened(features, 0, self.drive_whitening)

    def _whitened(self, features: Features, labels: Tensor | int, whitening: Tensor) -> Tensor:
        assert features.outlines is not None
        apart = features.outlines.float() - self.means.transpose(0, 1)[labels]
        with torch.autocast(apart.device.type, enabled=False):
            whitened = torch.einsum("nsi,sio->nso", apart, whitening)
        return whitened.masked_fill(~features.present[..., None], torch.nan)

    def fit(self, points: Tensor, present: Tensor, labels: Tensor, recordings: Tensor) -> None:
        """To the outlines of training clips."""
        classes = self.means.shape[1]
        for source, there in enumerate(present.T):
            seen, kinds = points[there, source].double(), labels[there]
            means = _means(seen, kinds, classes)
            apart = seen - means[kinds]
            self.means[source], self.whitening[source] = means, (whitening := _whitening(apart))
            squares = (apart @ whitening).square().sum(dim=1, keepdim=True)
            self.spreads[source] = _means(squares, kinds, classes)[:, 0].clamp(min=1)
            normal, drives = seen[kinds == 0], recordings[there][kinds == 0]
            strays = normal - _means(normal, drives, int(recordings.max()) + 1)[drives]
            # Stills show nothing of how one drive varies.
            self.drive_whitening[source] = _whitening(strays if strays.any() else apart)


def _means(points: Tensor, groups: Tensor, count: int) -> Tensor:
    sums = points.new_zeros(count, points.shape[1]).index_add(0, groups, points)
    return sums / groups.bincount(minlength=count).clamp(min=1)[:, None]


def _whitening(apart: Tensor) -> Tensor:
    covariance = apart.T @ apart / max(1, len(apart))
    covariance += torch.eye(len(covariance)) * (_SHRINKAGE * covariance.diag().mean() + 1e-9)
    return torch.linalg.inv(torch.linalg.cholesky(covariance)).T

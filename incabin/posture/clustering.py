"""Appendix D: frames that differ as much as can be, by PCA and k-means on grey thumbnails."""

import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from incabin.io.images import resize

EXPLAINED_VARIANCE = 0.75
MOST_COMPONENTS = 200
_THUMBNAIL = (64, 48)
_COST_SAMPLES = (1 / 6, 1 / 3, 2 / 3, 5 / 3)
"""Fig. 23 tries these multiples of the number of clusters too."""


def thumbnail(colour: np.ndarray) -> np.ndarray:
    return resize(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), *_THUMBNAIL).ravel()


@dataclass(frozen=True)
class Clustering:
    clusters: np.ndarray  # (frame,)
    variance_shares: np.ndarray
    components: int
    costs: dict[int, float]
    """The k-means cost for each number of clusters that was tried."""

    @classmethod
    def of(cls, thumbnails: np.ndarray, count: int, seed: int) -> Clustering:
        frames = len(thumbnails)
        if frames <= count or (thumbnails == thumbnails[0]).all():
            return cls(np.arange(frames) * min(count, frames) // frames, np.zeros(0), 0, {})
        pca = PCA(min(MOST_COMPONENTS, frames - 1), svd_solver="randomized", copy=False, random_state=seed)
        features = pca.fit_transform(thumbnails.astype(np.float32))
        shares = pca.explained_variance_ratio_
        components = min(len(shares), int(np.searchsorted(shares.cumsum(), EXPLAINED_VARIANCE)) + 1)
        tried = {count} | {min(frames, max(1, round(count * factor))) for factor in _COST_SAMPLES}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Of frames that repeat.
            fits = {k: KMeans(k, random_state=seed).fit(features[:, :components]) for k in sorted(tried)}
        return cls(fits[count].labels_, shares, components, {k: fit.inertia_ for k, fit in fits.items()})

    def picks(self, priorities: np.ndarray) -> np.ndarray:
        """From each cluster, the frame of the highest priority."""
        order = np.lexsort((-priorities, self.clusters))
        return np.sort(order[np.unique(self.clusters[order], return_index=True)[1]])

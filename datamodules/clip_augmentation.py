"""Augmentation of whole batches of clips, on the device that trains. The defaults are the paper's.

All sources of a clip share its timing, and the sources of one view share its geometry: Sum, Conv, SE and
AFF fuse patches by their place, so the places must agree.
"""

import zlib
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from jsonargparse.typing import ClosedUnitInterval, NonNegativeFloat, PositiveInt
from torch import Tensor

from incabin.activity.batches import Clips
from incabin.activity.frame_backbone import thumbnails_of
from incabin.activity.spec import view_of

_SHARP_PX = 0.25
"""A narrower blur changes no pixel by half a grey level."""
_SEAM = 0.35, 0.65
"""Where a spliced clip is cut, as a share of its width."""


@dataclass(frozen=True)
class ClipAugmentation:
    """How training clips are varied.

    Args:
        probability: The chance of each change, drawn apart.
        shortest_stride: A clip's frames are spaced by this many stored frames up to `stride`.
        squeeze: The chance that a clip's frames move closer together, as they do at a recording's start.
        frames: A 2D backbone embeds only this many of each clip's frames, and sees the rest as thumbnails.
        reverse: Play clips backwards.
        flip: Train on mirror images too, with the `_left` and `_right` classes swapped.
        splice: The chance that the right part of a clip comes from another clip of its class in the batch.
            Stored features are not spliced.
        rotation_deg: The largest rotation.
        smallest_crop: The least share of the frame's area that a crop keeps.
        shift: The largest shift, as a share of the frame's side.
        jitter: The largest relative change of brightness and of contrast.
        tint: The largest relative change of each colour channel.
        grey: The chance that a colour clip turns grey.
        blur_px: The largest standard deviation of the blur.
        salt_and_pepper: The share of pixels that turn black or white.
    """

    probability: ClosedUnitInterval = 0.5
    shortest_stride: PositiveInt = 1
    squeeze: ClosedUnitInterval = 0
    frames: PositiveInt | None = None
    reverse: bool = True
    flip: bool = False
    splice: ClosedUnitInterval = 0
    rotation_deg: NonNegativeFloat = 10
    smallest_crop: ClosedUnitInterval = 0.75
    shift: ClosedUnitInterval = 0
    jitter: ClosedUnitInterval = 0.1
    tint: ClosedUnitInterval = 0
    grey: ClosedUnitInterval = 0
    blur_px: NonNegativeFloat = 1
    salt_and_pepper: ClosedUnitInterval = 0.005

    def __call__(self, clips: Clips, mirrored: Tensor, seed: int, labels: Tensor | None = None) -> Clips:
        """A source's result depends on the seed alone, not on which other sources there are."""
        positions, thumbnails, donors = clips.positions, None, None
        if self.splice and labels is not None:
            donors = self._donors(torch.column_stack([labels, mirrored, clips.present]), seed)
        if self.frames is not None:
            small = {name: thumbnails_of(pool)[positions][:, :, None] for name, pool in clips.frames.items()}
            thumbnails = {
                name: videos[:, :, 0] for name, videos in self._varied(small, mirrored, donors, seed).items()
            }
            chosen = _stream(seed, "frames", "").random(positions.shape).argsort(axis=1)[:, : self.frames]
            positions = positions.gather(1, _like(positions, chosen))
        varied = self._varied(
            {name: _taken(pool, positions) for name, pool in clips.frames.items()}, mirrored, donors, seed
        )
        index = torch.arange(positions.numel(), device=positions.device).view_as(positions)
        return Clips(
            {name: videos.flatten(0, 1) for name, videos in varied.items()}, index, clips.present, thumbnails
        )

    def _donors(self, kinds: Tensor, seed: int) -> Tensor:
        """For each clip another of its kind, or itself where it has none or is to stay whole."""
        rng, count = _stream(seed, "donors", ""), len(kinds)
        merits = 1 + rng.random((count, count))
        np.fill_diagonal(merits, np.where(rng.random(count) < self.splice, 0.5, 3))
        alike = (kinds[:, None] == kinds).all(dim=2).float()
        return (alike * _like(alike, merits)).argmax(dim=1)

    def _varied(
        self, sources: dict[str, Tensor], mirrored: Tensor, donors: Tensor | None, seed: int
    ) -> dict[str, Tensor]:
        """Each is (clip, time, channel, height, width)."""
        varied, grids = {}, {}
        for source, videos in sources.items():
            if (view := view_of(source)) not in grids:
                grids[view] = self._grid(videos, mirrored, _stream(seed, "view", view))
            if donors is not None:
                videos = _spliced(videos, donors, _stream(seed, "seam", view))
            warped = F.grid_sample(
                videos.flatten(1, 2), grids[view], padding_mode="border", align_corners=False
            )
            varied[source] = self._degraded(
                warped.unflatten(1, videos.shape[1:3]), _stream(seed, "source", source)
            )
        return varied

    def _amounts(self, rng: np.random.Generator, low: float, high: float, *shape: int) -> np.ndarray:
        """Uniform draws for the clips that get this change, and 0 for the others."""
        chosen = rng.random((shape[0],) + (1,) * (len(shape) - 1)) < self.probability
        return rng.uniform(low, high, shape) * chosen

    def _grid(self, videos: Tensor, mirrored: Tensor, rng: np.random.Generator) -> Tensor:
        count, height, width = len(videos), *videos.shape[-2:]
        angle = np.radians(self._amounts(rng, -self.rotation_deg, self.rotation_deg, count))
        side = np.sqrt(1 - self._amounts(rng, 0, 1 - self.smallest_crop, count))
        x, y = (
            rng.uniform(-1, 1, (2, count)) * (1 - side)
            + 2 * self._amounts(rng, -self.shift, self.shift, count, 2).T
        )
        cos, sin = side * np.cos(angle), side * np.sin(angle)
        matrices = np.array([[cos, -sin * height / width, x], [sin * width / height, cos, y]])
        affine = _like(videos, matrices.transpose(2, 0, 1))
        affine[:, :, 0] *= torch.where(mirrored, -1, 1)[:, None]
        return F.affine_grid(affine, [count, 1, height, width], align_corners=False)

    def _degraded(self, videos: Tensor, rng: np.random.Generator) -> Tensor:
        count, _, channels = videos.shape[:3]
        brightness, contrast = (
            1 + self._amounts(rng, -self.jitter, self.jitter, count, 1, 1, 1, 1) for _ in range(2)
        )
        gain = brightness * (1 + self._amounts(rng, -self.tint, self.tint, count, 1, channels, 1, 1))
        mean = videos.mean(dim=(1, 2, 3, 4), keepdim=True)
        videos = torch.addcmul(
            mean * _like(videos, gain * (1 - contrast)), videos, _like(videos, gain * contrast)
        )
        if self.grey and channels > 1:
            greyed = _like(videos, rng.random((count, 1, 1, 1, 1)) < self.grey)
            videos = videos.lerp(videos.mean(dim=2, keepdim=True), greyed)
        if self.blur_px:
            sigma_px = self._amounts(rng, 0, self.blur_px, count)
            if len(soft := np.flatnonzero(sigma_px > _SHARP_PX)):
                chosen = torch.as_tensor(soft, device=videos.device)
                videos.index_copy_(0, chosen, _blurred(videos.index_select(0, chosen), sigma_px[soft]))
        pixels = videos.clamp_(min=0).reshape(count, -1)
        specks = round(self.salt_and_pepper * pixels.shape[1])
        speckled = np.flatnonzero(rng.random(count) < self.probability)[:, None]
        rows, places = (
            torch.as_tensor(array, device=pixels.device)
            for array in (speckled, rng.integers(0, pixels.shape[1], (len(speckled), specks)))
        )
        pixels[rows, places] = pixels.amax(dim=1)[rows] * _like(pixels, rng.random(places.shape) < 0.5)
        return pixels.view(videos.shape)


def _taken(pool: Tensor, positions: Tensor) -> Tensor:
    # PyTorch cannot index 16-bit pictures, and would otherwise convert frames that are not wanted.
    return (pool if pool.dtype == torch.uint8 else pool.float())[positions].float()


def _spliced(videos: Tensor, donors: Tensor, rng: np.random.Generator) -> Tensor:
    beyond_seam = np.linspace(0, 1, videos.shape[-1]) > rng.uniform(*_SEAM, (len(videos), 1, 1, 1, 1))
    return videos.lerp(videos[donors], _like(videos, beyond_seam))


def _blurred(videos: Tensor, sigma_px: np.ndarray) -> Tensor:
    """A 3x3 Gaussian with its own width for each clip."""
    side = np.exp(-0.5 / sigma_px**2)
    taps = np.stack([side, np.ones_like(side), side], axis=1) / (1 + 2 * side)[:, None]
    planes = F.pad(videos.flatten(0, 2)[None], (1, 1, 1, 1), mode="replicate")
    kernels = _like(videos, taps[:, None, :, None] * taps[:, None, None, :])
    kernels = kernels.repeat_interleave(len(planes[0]) // len(videos), dim=0)
    return F.conv2d(planes, kernels, groups=len(kernels)).view_as(videos)


def _stream(seed: int, kind: str, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(f"{kind} {name}".encode())])


def _like(tensor: Tensor, values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=tensor.dtype, device=tensor.device)

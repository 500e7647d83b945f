"""The activity model: a backbone a source, fusion, and the projection and classification heads."""

import copy
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from incabin.activity.batches import Clips, Decisions, Described, Features
from incabin.activity.familiarity import Familiarity
from incabin.activity.frame_backbone import FrameBackbone
from incabin.activity.fusion import Fused, Fusion
from incabin.activity.r3d import R3D18
from incabin.activity.spec import ActivitySpec, Source, views
from incabin.runtime.saved_model import SavedModel

HEAD_WIDTH = 256
EMBEDDING_WIDTH = 128


class Backbones(nn.Module):
    """Normalises each source and runs its backbone, or the one backbone that all sources share."""

    def __init__(self, spec: ActivitySpec, weights: str | None) -> None:
        super().__init__()
        self.sources = spec.inputs.sources
        self.shared = spec.architecture.shared_backbone
        networks = [
            _backbone(spec, served, weights)
            for served in ([self.sources] if self.shared else [(source,) for source in self.sources])
        ]
        self.networks: Any = nn.ModuleList(networks)
        self.patches, self.width = networks[0].patches, networks[0].width
        self.outline_width, self.frozen = networks[0].outline_width, False

    def forward(self, clips: Clips | Features) -> Features:
        if isinstance(clips, Features):
            return clips
        if not self.shared:
            return self._features([self.of_source(i, clips) for i in range(len(self.sources))], clips.present)
        pools = self._pools(clips.frames)
        small = clips.thumbnails and torch.cat([_normalised(clips.thumbnails, each) for each in self.sources])
        # One pass, so that batch normalisation sees in training the mix that it serves afterwards.
        described = self.networks[0](torch.cat(pools), _for_each(pools, clips.positions), small)
        return self._features([described], clips.present)

    def of_source(self, position: int, clips: Clips) -> Described:
        source = self.sources[position]
        small = clips.thumbnails and _normalised(clips.thumbnails, source)
        return self.networks[position](_normalised(clips.frames, source), clips.positions, small)

    def embed(self, frames: dict[str, Tensor]) -> list[Tensor]:
        """For each source, what its backbone makes of each frame on its own."""
        pools = self._pools(frames)
        if self.shared:
            return list(self.networks[0].embed(torch.cat(pools)).chunk(len(pools)))
        return [network.embed(pool) for network, pool in zip(self.networks, pools, strict=True)]

    def steps(self, pools: list[Tensor], positions: Tensor) -> list[Tensor]:
        """For each source, what its backbone makes of each frame and the next. A 3D one makes nothing."""
        if self.shared:
            return self.networks[0].steps(torch.cat(pools), _for_each(pools, positions))
        by_source = zip(self.networks, pools, strict=True)
        return [maps for network, pool in by_source for maps in network.steps(pool, positions)]

    def describe(
        self, pools: list[Tensor], positions: Tensor, steps: list[Tensor], present: Tensor
    ) -> Features:
        """Clips that are positions in the embedded frames."""
        if self.shared:
            parts = [self.networks[0].describe(torch.cat(pools), _for_each(pools, positions), steps)]
        else:
            parts = [
                self.networks[i].describe(pool, positions, steps[i : i + 1]) for i, pool in enumerate(pools)
            ]
        return self._features(parts, present)

    def _features(self, parts: list[Described], present: Tensor) -> Features:
        """The parts hold one source's clips after the other's."""
        tokens, outlines = (
            torch.stack(torch.cat(each).chunk(len(self.sources)), dim=1) for each in zip(*parts, strict=True)
        )
        return Features(tokens, present, outlines)

    def _pools(self, frames: dict[str, Tensor]) -> list[Tensor]:
        pools = [_normalised(frames, source) for source in self.sources]
        return list(torch.broadcast_tensors(*pools)) if self.shared else pools

    def freeze(self) -> None:
        self.frozen = True
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)


def _backbone(spec: ActivitySpec, sources: tuple[Source, ...], weights: str | None) -> R3D18 | FrameBackbone:
    """It takes these sources' clips one source after the other."""
    architecture, clip = spec.architecture, spec.inputs.clip
    if architecture.is_3d:
        return R3D18(clip, max(source.channels for source in sources), weights, architecture.width)
    return FrameBackbone(architecture, clip, sources, weights)


def _for_each(pools: list[Tensor], positions: Tensor) -> Tensor:
    """The same positions in each of the pools, once those are joined."""
    return torch.cat([positions + source * len(pools[0]) for source in range(len(pools))])


def _normalised(frames: dict[str, Tensor], source: Source) -> Tensor:
    return (frames[source.name].float() - source.mean) / source.std


class Heads(nn.ModuleList):
    """A two-layer perceptron for each branch: (clip, branch, channel) → (clip, branch, output)."""

    def __init__(self, branches: int, width: int, outputs: int) -> None:
        super().__init__(
            nn.Sequential(nn.Linear(width, HEAD_WIDTH), nn.ReLU(), nn.Linear(HEAD_WIDTH, outputs))
            for _ in range(branches)
        )

    def forward(self, vectors: Tensor) -> Tensor:
        # Unit vectors are scaled up to the unit variance that the layers' initialisation expects.
        vectors = vectors * vectors.shape[-1] ** 0.5
        return torch.stack([head(vectors[:, branch]) for branch, head in enumerate(self)], dim=1).float()


class Encoder(nn.Module):
    """What SuMoCo trains, and keeps a slowly moving copy of."""

    def __init__(self, spec: ActivitySpec, weights: str | None) -> None:
        super().__init__()
        self.backbones = Backbones(spec, weights)
        grouped = list(views(spec.inputs.sources).values())
        self.fusion = Fusion(spec.architecture, grouped, self.backbones.patches, self.backbones.width)
        self.projection = Heads(self.fusion.branches, self.backbones.width, EMBEDDING_WIDTH)

    def forward(self, clips: Clips | Features) -> tuple[Fused, Tensor]:
        """The fused vectors, and their unit embeddings for the contrastive loss."""
        fused = self.fusion(self.backbones(clips))
        return fused, F.normalize(self.projection(fused.vectors), dim=-1)

    def copy_for_keys(self) -> Self:
        """A copy without gradients. Frozen backbones never move, so the copy shares them."""
        shared = {id(self.backbones): self.backbones} if self.backbones.frozen else {}
        return copy.deepcopy(self, shared).requires_grad_(False).eval()


class ActivityModel(SavedModel):
    task = "activity"
    spec_type = ActivitySpec
    spec: ActivitySpec

    def __init__(self, spec: ActivitySpec, weights: str | None = None) -> None:
        super().__init__()
        self.spec, self.int8_candidates = spec, "*" if spec.architecture.is_3d else ""
        self.encoder = Encoder(spec, weights)
        backbones, classes = self.encoder.backbones, len(spec.inputs.classes)
        self.classifier = Heads(self.encoder.fusion.branches, backbones.width, classes)
        self.source_classifiers = nn.ModuleList(
            nn.Linear(backbones.width, classes) for _ in spec.inputs.sources
        )
        self.familiarity = Familiarity(len(spec.inputs.sources), classes, backbones.outline_width)

    def forward(self, clips: Clips | Features) -> Tensor:
        """Probabilities, (clip, class). They are NaN for a clip with no source."""
        features = self.encoder.backbones(clips)
        vectors, valid = self.encoder.fusion(features)
        logits = self.classifier(vectors)
        if share := self.spec.architecture.source_vote:
            logits = logits.lerp(self.source_logits(features), share)
        weights = valid[..., None] / valid.sum(dim=1)[:, None, None]
        return (logits.softmax(dim=-1) * weights).sum(dim=1)

    def source_logits(self, features: Features) -> Tensor:
        """What each source makes of a clip on its own: (clip, source, class)"""
        by_source = zip(self.source_classifiers, features.tokens.mean(dim=2).unbind(1), strict=True)
        return torch.stack([classify(vectors) for classify, vectors in by_source], dim=1).float()

    def decide(self, clips: Clips | Features) -> Decisions:
        features = self.encoder.backbones(clips)
        probabilities = self(features)
        distances = self.familiarity.distances(features, probabilities.argmax(dim=1))
        return Decisions(probabilities, distances, self.familiarity.places(features), features)

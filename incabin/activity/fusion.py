"""The paper's ways to fuse sources, behind one interface. Each takes any subset of its sources."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from incabin.activity.batches import Features
from incabin.activity.spec import Architecture, Source, view_of

ATTENTION_BLOCKS = 2
ATTENTION_HEADS = 8
SE_REDUCTION = 16
AFF_REDUCTION = 4


class Patches(NamedTuple):
    tokens: Tensor  # (clip, patch, channel)
    kept: Tensor  # (clip, patch)


class Fused(NamedTuple):
    """Feature-level fusion has one branch. Decision-level fusion has one for each source."""

    vectors: Tensor  # (clip, branch, channel), of unit length
    valid: Tensor  # (clip, branch)


class Fusion(nn.Module):
    """Fuses all sources in one step, or each view's sources first and then the views."""

    def __init__(self, architecture: Architecture, views: list[list[int]], patches: int, width: int) -> None:
        super().__init__()
        sources = sorted(source for view in views for source in view)
        apart = architecture.fusion == "decision"
        two_steps = architecture.fusion_steps == 2 and len(views) > 1 and not apart
        self.groups = [[source] for source in sources] if apart else views if two_steps else [sources]
        self.branches = len(sources) if apart else 1

        def stage(inputs: int, *, first: bool) -> nn.Module:
            if architecture.fusion != "mhsa":
                return _ALIGNED[architecture.fusion](inputs, width)
            attention = SelfAttention(width, architecture.dropout)
            if not first:
                return attention
            return nn.Sequential(PatchMasking(inputs, patches, width, architecture.mask_ratio), attention)

        self.first_step = nn.ModuleList(stage(len(group), first=True) for group in self.groups)
        self.second_step = stage(len(views), first=False) if two_steps else None

    def forward(self, features: Features) -> Fused:
        kept = features.present[:, :, None].expand(features.tokens.shape[:3])
        tokens = features.tokens.masked_fill(~kept[..., None], 0)
        parts = [
            stage([Patches(tokens[:, source], kept[:, source]) for source in group])
            for stage, group in zip(self.first_step, self.groups, strict=True)
        ]
        if self.second_step is not None:
            parts = [self.second_step(parts)]
        sums = torch.stack([(part.tokens * part.kept[..., None]).sum(dim=1) for part in parts], dim=1)
        # Unit length makes the vector independent of how many patches were masked or missing.
        return Fused(F.normalize(sums.float(), dim=-1), torch.stack([part.kept.any(1) for part in parts], 1))


def masked_sources(present: Tensor, sources: tuple[Source, ...], ratio: float) -> Tensor:
    """This share of the clips loses sources: half of them whole views, and half any. None loses all."""
    if not ratio:
        return present
    names = [view_of(source.name) for source in sources]
    masked, by_view, lost = (
        torch.rand(len(present), count, device=present.device) < chance
        for count, chance in ((1, ratio), (1, 0.5), (len(sources), 0.5))
    )
    kept = present & ~(masked & torch.where(by_view, lost[:, [names.index(name) for name in names]], lost))
    return torch.where(kept.any(dim=1, keepdim=True), kept, present)


def _joined(parts: list[Patches]) -> Patches:
    return Patches(torch.cat([part.tokens for part in parts], 1), torch.cat([part.kept for part in parts], 1))


class PatchMasking(nn.Module):
    """Adds the source and position embeddings, and in training drops a share of each clip's patches."""

    def __init__(self, sources: int, patches: int, width: int, ratio: float) -> None:
        super().__init__()
        self.source_embedding = nn.Parameter(0.02 * torch.randn(sources, 1, width))
        self.position_embedding = nn.Parameter(0.02 * torch.randn(patches, width))
        self.ratio = ratio

    def forward(self, parts: list[Patches]) -> list[Patches]:
        tokens, kept = _joined(parts)
        tokens = tokens + (self.source_embedding + self.position_embedding).flatten(0, 1)
        if self.training and self.ratio > 0:
            count = max(1, round(kept.shape[1] * (1 - self.ratio)))
            chosen = (torch.rand(kept.shape, device=kept.device) + kept).topk(count, dim=1).indices
            tokens, kept = tokens.take_along_dim(chosen[..., None], dim=1), kept.gather(1, chosen)
        return [Patches(tokens, kept)]


class SelfAttention(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            Block(width, ATTENTION_HEADS, mlp_ratio=2, qkv_bias=True, proj_drop=dropout, attn_drop=dropout)
            for _ in range(ATTENTION_BLOCKS)
        )

    def forward(self, parts: list[Patches]) -> Patches:
        tokens, kept = _joined(parts)
        if not (self.training or torch.compiler.is_exporting()) and (used := kept.any(dim=0)).any():
            tokens, kept = tokens[:, used], kept[:, used]  # A source that all clips lack costs nothing.
        # Attending to nothing gives NaN, so a clip with no patch attends to all; its result is not kept.
        attended = kept | ~kept.any(dim=1, keepdim=True)
        for block in self.blocks:
            tokens = block(tokens, attn_mask=attended[:, None, None])
        return Patches(tokens, kept)


class SumFusion(nn.Module):
    """Eq. 3, and the base of the fusions that combine the sources' patches place by place."""

    def __init__(self, sources: int, width: int) -> None:
        super().__init__()

    def forward(self, parts: list[Patches]) -> Patches:
        stacked = torch.stack([part.tokens * part.kept[..., None] for part in parts], dim=2)
        return Patches(self.combine(stacked), torch.stack([part.kept for part in parts]).any(dim=0))

    def combine(self, stacked: Tensor) -> Tensor:
        """(clip, patch, source, channel) → (clip, patch, channel)"""
        return stacked.sum(dim=2)


class ConvFusion(SumFusion):
    """Eqs. 4-5: a pointwise convolution over the concatenated channels."""

    def __init__(self, sources: int, width: int) -> None:
        super().__init__(sources, width)
        self.pointwise = nn.Linear(sources * width, width)

    def combine(self, stacked: Tensor) -> Tensor:
        return self.pointwise(stacked.flatten(2))


class SqueezeExcitationFusion(SumFusion):
    """Eqs. 6-7: a weight for each channel of each source."""

    def __init__(self, sources: int, width: int) -> None:
        super().__init__(sources, width)
        channels = sources * width
        hidden = channels // SE_REDUCTION
        self.excite = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))

    def combine(self, stacked: Tensor) -> Tensor:
        weights = self.excite(stacked.flatten(2).mean(dim=1, keepdim=True)).sigmoid()
        return (stacked * weights.unflatten(2, stacked.shape[2:])).sum(dim=2)


class AttentionalFeatureFusion(SumFusion):
    """Eq. 8: a weight for each channel of each patch of each source, from local and global context."""

    def __init__(self, sources: int, width: int) -> None:
        super().__init__(sources, width)
        channels = sources * width
        hidden = channels // AFF_REDUCTION
        self.local_context, self.global_context = (
            nn.Sequential(
                nn.Linear(channels, hidden),
                nn.BatchNorm1d(hidden),
                nn.ReLU(),
                nn.Linear(hidden, channels),
                nn.BatchNorm1d(channels),
            )
            for _ in range(2)
        )

    def combine(self, stacked: Tensor) -> Tensor:
        joined = stacked.flatten(2)
        local = self.local_context(joined.flatten(0, 1)).view_as(joined)
        weights = (local + self.global_context(joined.mean(dim=1))[:, None]).sigmoid()
        return (stacked * weights.view_as(stacked)).sum(dim=2)


_ALIGNED = {
    "sum": SumFusion,
    "conv": ConvFusion,
    "se": SqueezeExcitationFusion,
    "aff": AttentionalFeatureFusion,
    "decision": SumFusion,
}

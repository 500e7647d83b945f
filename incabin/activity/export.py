"""The activity model as one graph, from a clip of raw frames to its probabilities."""

import numpy as np
import torch
from torch import Tensor, nn

from incabin.activity.batches import Clips
from incabin.activity.network import ActivityModel
from incabin.activity.sources import conform
from incabin.runtime.export import Arrays, Exported, Resize, sample_picture

EXPORTABLE = (ActivityModel,)


class _Graph(nn.Module):
    def __init__(self, model: ActivityModel, size: tuple[int, int]) -> None:
        super().__init__()
        self.model, self.resize = (
            model,
            Resize(size, (model.spec.inputs.clip.height, model.spec.inputs.clip.width)),
        )

    def forward(self, present: Tensor, *videos: Tensor) -> tuple[Tensor, Tensor]:
        return _decide(
            self.model, [self.resize(video.float().permute(0, 3, 1, 2)).round() for video in videos], present
        )


def _decide(model: ActivityModel, videos: list[Tensor], present: Tensor) -> tuple[Tensor, Tensor]:
    frames = {source.name: video for source, video in zip(model.spec.inputs.sources, videos, strict=True)}
    probabilities, distances, *_ = model.decide(
        Clips(frames, torch.arange(len(videos[0]))[None], present[None])
    )
    return probabilities[0], distances[0]


def exported(model: ActivityModel, size: tuple[int, int] | None) -> Exported:
    """It is checked with all sources, with each one absent, and with none."""
    sources, clip = model.spec.inputs.sources, model.spec.inputs.clip
    size = size or (clip.height, clip.width)
    videos = {
        source.name: np.stack(
            [
                sample_picture(
                    (*size, source.channels),
                    source.mean,
                    source.std,
                    f"uint{source.bits}",
                    100 * position + frame,
                )
                for frame in range(clip.frames)
            ]
        )
        for position, source in enumerate(sources)
    }
    presences = [
        np.ones(len(sources), bool),
        *~np.eye(len(sources), dtype=bool),
        np.zeros(len(sources), bool),
    ]

    @torch.inference_mode()
    def expected(case: Arrays) -> list[np.ndarray]:
        conformed = [
            torch.from_numpy(
                np.stack([conform(image.squeeze(), source, clip, "A sample") for image in case[source.name]])
            )
            for source in sources
        ]
        return [output.numpy() for output in _decide(model, conformed, torch.from_numpy(case["present"]))]

    cases = [{"present": present} | videos for present in presences]
    return Exported(_Graph(model, size), {"probabilities": 2e-3, "distances": 0.02}, cases, expected)

"""The paper's model in eager float32: a decision every 8th frame, from PNG files to a CSV."""

import csv
import sys
from functools import lru_cache
from pathlib import Path

import torch
from torchvision.io import decode_image
from torchvision.transforms.v2.functional import resize

from incabin.activity.batches import Clips
from incabin.activity.network import ActivityModel


@lru_cache(maxsize=1024)
def frame(file: Path) -> torch.Tensor:
    return resize(decode_image(str(file)), [112, 112])


@torch.inference_mode()
def main(recording: str, run: str, batch_size: str, out: str) -> None:
    model, sources = ActivityModel.load(run), sorted(Path(recording).iterdir())
    ends = torch.arange(0, len(list(sources[0].iterdir())), 8)
    with Path(out).open("w", newline="") as file:
        for batch in ends.split(int(batch_size)):
            numbers = (batch[:, None] + torch.arange(-56, 1, 8)).clamp(min=0)
            frames = {
                source.name: torch.stack([frame(source / f"img_{n}.png") for n in numbers.flatten().tolist()])
                for source in sources
            }
            positions, present = torch.arange(numbers.numel()).view_as(numbers), torch.ones(len(batch), 4) > 0
            csv.writer(file).writerows(model(Clips(frames, positions, present)).tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Counts the networks' operations, and times a large matrix product to set them against."""

import sys
import timeit

import torch
from torch.utils.flop_counter import FlopCounterMode

from incabin.activity.batches import Clips
from incabin.activity.network import ActivityModel
from incabin.posture.occupant_model import OccupantModel
from incabin.runtime.machine import best_device, fast_precision

SIDE, DECIDE_EVERY = 4096, 8


def peak_gflops() -> float:
    matrix = torch.randn(SIDE, SIDE, device=best_device())
    with fast_precision(matrix.device):
        return (
            2 * SIDE**3 / min(timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=4)) / 1e9
        )


def gflop(model: torch.nn.Module, inputs: object) -> float:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(inputs)
    return counter.get_total_flops() / 1e9


def of_a_decision(model: ActivityModel) -> float:
    """A 2D backbone embeds only the frames that are new since the decision before."""
    sources, clip = model.spec.inputs.sources, model.spec.inputs.clip
    new = clip.frames if model.spec.architecture.is_3d else DECIDE_EVERY // clip.stride
    frames = {source.name: torch.zeros(new, source.channels, clip.height, clip.width) for source in sources}
    return gflop(model, Clips(frames, torch.arange(clip.frames)[None] % new, torch.ones(1, len(sources)) > 0))


posture, fast, paper = OccupantModel.load(sys.argv[1]), *map(ActivityModel.load, sys.argv[2:])
print(f"a matrix product reaches {(peak := peak_gflops()):.0f} GFLOP/s")
for name, work in {
    "a frame of analyze, fast": gflop(posture, torch.zeros(1, *posture.spec.size, 3)),
    "a decision, fast": of_a_decision(fast),
    "a decision, paper": of_a_decision(paper),
}.items():
    print(f"{name}: {work:.2f} GFLOP, or {1000 * work / peak:.1f} ms at that peak")

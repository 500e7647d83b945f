"""Counts the networks' operations, and times a large matrix product to set them against."""

import sys
import timeit
from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from incabin.activity.network import ActivityModel
from incabin.activity.recent_frames import RecentFrames
from incabin.posture.occupant_model import OccupantModel
from incabin.runtime.machine import best_device, fast_precision

SIDE, DECIDE_EVERY = 4096, 8


def peak_gflops() -> float:
    matrix = torch.randn(SIDE, SIDE, device=best_device())
    with fast_precision(matrix.device):
        return (
            2 * SIDE**3 / min(timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=4)) / 1e9
        )


def gflop(work: Callable[[], object]) -> float:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e9


def of_a_decision(model: ActivityModel) -> float:
    """As the monitor makes it, which embeds only what is new since the decision before."""
    inputs, recent = model.spec.inputs, RecentFrames(model, torch.device("cpu"))

    def decide_after(rows: int) -> None:
        for _ in range(rows):
            recent.add([None] * len(inputs.sources))
        model.decide(recent.features())

    decide_after(inputs.clip.window)
    return gflop(lambda: decide_after(DECIDE_EVERY // inputs.clip.frame_step))


posture, fast, paper = OccupantModel.load(sys.argv[1]), *map(ActivityModel.load, sys.argv[2:])
print(f"a matrix product reaches {(peak := peak_gflops()):.0f} GFLOP/s")
for name, work in {
    "a frame of analyze, fast": gflop(lambda: posture(torch.zeros(1, *posture.spec.size, 3))),
    "a decision, fast": of_a_decision(fast),
    "a decision, paper": of_a_decision(paper),
}.items():
    print(f"{name}: {work:.2f} GFLOP, or {1000 * work / peak:.1f} ms at that peak")

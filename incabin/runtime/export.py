"""Writes a network as ONNX, and only if ONNX Runtime then gives what PyTorch does."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from incabin.io.errors import UserError
from incabin.io.files import atomic, sole_writer_of
from incabin.io.images import interpolation, resize

Arrays = dict[str, np.ndarray]


class Resize(nn.Module):
    """`resize` on the last two axes. It is linear along each, so two matrices repeat it exactly."""

    down: Tensor
    across: Tensor

    def __init__(self, size: Sequence[int], to: Sequence[int]) -> None:
        super().__init__()
        how = interpolation(size, to)
        for name, side, new_side in zip(("down", "across"), size, to, strict=True):
            matrix = cv2.resize(np.eye(side, dtype=np.float32), (side, new_side), interpolation=how)
            self.register_buffer(name, torch.from_numpy(matrix))

    def forward(self, planes: Tensor) -> Tensor:
        return self.down @ planes.float() @ self.across.T


class Exported(NamedTuple):
    graph: nn.Module
    tolerances: Mapping[str, float]
    """For each output in its order, the mean difference that is allowed."""
    cases: Sequence[Arrays]
    expected: Callable[[Arrays], Sequence[np.ndarray]]
    """What the product itself answers, by way of its own preprocessing."""


def sample_picture(shape: Sequence[int], mean: float, std: float, dtype: str, seed: int) -> np.ndarray:
    """Smooth blotches, (height, width, channel)."""
    blotches = np.random.default_rng(seed).normal(mean, std, (9, 9, shape[2])).astype(np.float32)
    return np.atleast_3d(resize(blotches, shape[0], shape[1])).clip(0, np.iinfo(dtype).max).astype(dtype)


def write_onnx(path: Path, exported: Exported, metadata: Mapping[str, str]) -> dict[str, float]:
    """Returns each output's largest mean difference over the cases."""
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise UserError("export needs ONNX's packages. In incabin's folder, run: pip install '.[onnx]'")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    example = exported.cases[0]
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            exported.graph.eval(),
            tuple(map(torch.from_numpy, example.values())),
            input_names=list(example),
            output_names=list(exported.tolerances),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(metadata)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with this machine's paths.
    with sole_writer_of(path), atomic(path) as draft:
        program.save(draft, external_data=False)
        session = onnxruntime.InferenceSession(draft, providers=["CPUExecutionProvider"])
        differences = np.max(
            [
                list(map(_difference, session.run(None, case), exported.expected(case), strict=True))
                for case in exported.cases
            ],
            axis=0,
        )
        for (name, tolerance), difference in zip(exported.tolerances.items(), differences, strict=True):
            if not difference <= tolerance:
                raise UserError(
                    f"In ONNX, {name} differs from PyTorch's by {difference:.3g}, so {path} was not written."
                )
    return dict(zip(exported.tolerances, differences.tolist(), strict=True))


def _difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.where(np.isnan(ours) & np.isnan(theirs), 0, np.abs(ours.astype(float) - theirs)).mean())

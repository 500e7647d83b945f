"""The two `fast` networks in float32 on each CPU runtime that could serve them."""

import sys
import timeit
from collections.abc import Callable
from functools import partial

import onnxruntime
import torch
from torch import Tensor, nn

from incabin.activity.network import ActivityModel
from incabin.posture.occupant_model import OccupantModel
from incabin.runtime.compiled import CompiledMethod
from incabin.runtime.machine import keep_freed_memory

BATCH = 8


def in_onnx_runtime(network: nn.Module, batch: Tensor) -> Callable[[Tensor], object]:
    graph = torch.onnx.export(network, (batch,), input_names=["batch"], dynamo=True, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(graph.model_proto.SerializeToString(), options)
    return lambda batch: session.run(None, {"batch": batch.numpy()})


@torch.no_grad()
def compared(compiled: CompiledMethod, batch: Tensor) -> str:
    network = compiled.call.eval()
    runtimes = {
        "OpenVINO": compiled,
        "ONNX Runtime": in_onnx_runtime(network, batch),
        "torch.compile": torch.compile(network, options={"freezing": True}),
        "eager": network,
    }
    return ", ".join(f"{name} {_best_ms(run, batch) / BATCH:.1f} ms" for name, run in runtimes.items())


def _best_ms(run: Callable[[Tensor], object], batch: Tensor) -> float:
    return 1000 * min(timeit.repeat(partial(run, batch), number=1, repeat=20))


onnxruntime.disable_telemetry_events()
keep_freed_memory()
posture, activity = OccupantModel.load(sys.argv[1]), ActivityModel.load(sys.argv[2])
backbone, clip = activity.encoder.backbones.networks[0], activity.spec.inputs.clip
frames = torch.rand(BATCH, 1, clip.height, clip.width)
times = {
    "posture": compared(CompiledMethod(posture, "_logits", None), torch.rand(BATCH, *posture.spec.size, 3)),
    "activity": compared(CompiledMethod(backbone, "_looks", None), frames),
}
print(*(f"a picture in the fast {name} network: {each}" for name, each in times.items()), sep="\n")

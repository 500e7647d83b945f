"""One method of a network, run by OpenVINO."""

import contextlib
import inspect
import logging
import math
import shutil
import sys
import warnings
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from incabin.io.files import atomic, checksum, exclusive, fingerprint
from incabin.runtime.weights import weights_checksum

log = logging.getLogger(__name__)

_MOST_IN_FLIGHT = 32
_VALUES_A_REQUEST = 160_000
"""Small pictures go several at a time, so that each weight that is fetched serves them all."""


class CompiledMethod:
    """A batch is cut into requests of one size, which the cores work through side by side."""

    def __init__(self, module: nn.Module, name: str, folder: Path | None) -> None:
        self.call, self.folder = _Call(module, name), folder
        self.networks: dict[object, tuple[Any, list[Any]]] = {}

    def __call__(self, batch: Tensor) -> Tensor | tuple[Tensor, ...]:
        if (kind := (batch.shape[1:], batch.dtype, torch.is_autocast_enabled("cpu"))) not in self.networks:
            try:
                self.networks[kind] = self._compiled(batch), []
            except Exception as error:  # Users name any network, and conversion fails in many ways.
                log.warning("OpenVINO cannot run this network (%.100s), so PyTorch does, more slowly.", error)
                self.networks[kind] = None, []
        network, requests = self.networks[kind]
        if network is None:
            return self.call(batch)
        size, samples = network.input().shape[0], batch.detach().contiguous().numpy()
        starts = range(0, len(batch), size)
        requests += [network.create_infer_request() for _ in starts[len(requests) : _MOST_IN_FLIGHT]]
        outputs = [np.empty((len(starts) * size, *[*port.shape][1:]), np.float32) for port in network.outputs]
        for first in range(0, len(starts), len(requests)):
            running = list(zip(starts[first:], requests, strict=False))
            for start, request in running:
                request.start_async(samples.take(range(start, start + size), axis=0, mode="clip"))
            for start, request in running:
                request.wait()
                for output, answer in zip(outputs, request.output_tensors, strict=True):
                    output[start : start + size] = answer.data
        answers = tuple(torch.from_numpy(output[: len(batch)]) for output in outputs)
        return answers if len(answers) > 1 else answers[0]

    def _compiled(self, batch: Tensor) -> Any:
        """Later batches are taken to be like this first one."""
        threads = torch.get_num_threads()
        streams = min(threads, len(batch))
        size = max(1, min(len(batch) // streams, _VALUES_A_REQUEST // batch[0].numel()))
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": str(streams),
            "ENABLE_CPU_PINNING": False,
            # On Arm the default would be float16, which overflows.
            "INFERENCE_PRECISION_HINT": "bf16" if torch.is_autocast_enabled("cpu") else "f32",
        }
        return _core().compile_model(self._graph(batch[: 2 ** int(math.log2(size))]), "CPU", settings)

    def _graph(self, sample: Tensor) -> Any:
        if self.folder is None:
            return self._converted(sample)
        kept = self.folder / self._name_for(sample)
        with contextlib.suppress(RuntimeError):  # Not there yet, or damaged.
            return _core().read_model(kept / "graph.xml")
        graph = self._converted(sample)
        with contextlib.suppress(OSError, RuntimeError):  # A run folder may be read-only, or its disk full.
            with exclusive(self.folder, wait=True), atomic(kept) as draft:
                shutil.rmtree(kept, ignore_errors=True)
                _openvino().save_model(graph, draft / "graph.xml", compress_to_fp16=False)
            # Saving rounds a few numbers, and this run must agree with later ones.
            graph = _core().read_model(kept / "graph.xml")
        return graph

    def _converted(self, sample: Tensor) -> Any:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
        ):
            example = sample.clone(memory_format=torch.contiguous_format)
            # The second step flattens a network's own autocast blocks, whose inputs OpenVINO mixes up.
            program = torch.export.export(self.call.eval(), (example,)).run_decompositions({})
            return _openvino().convert_model(program, input=[*example.shape])

    def _name_for(self, sample: Tensor) -> str:
        module = self.call.module
        kinds = {kind for part in module.modules() for kind in type(part).__mro__[:-1]}
        code = [checksum(Path(file)) for file in sorted({inspect.getfile(kind) for kind in kinds})]
        design = code, self.call.name, repr(module), version("openvino")
        return fingerprint(weights_checksum(module), design, sample.shape, sample.dtype)


class _Call(nn.Module):
    def __init__(self, module: nn.Module, name: str) -> None:
        super().__init__()
        self.module, self.name = module, name

    def forward(self, batch: Tensor) -> Any:
        return getattr(type(self.module), self.name)(self.module, batch)


@cache
def _core() -> Any:
    """One for the process. Each swaps the signal stack, and if two end out of turn, a signal crashes."""
    return _openvino().Core()


def _openvino() -> Any:
    # OpenVINO reports its use to Intel as it is imported, unless this package seems to be missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino

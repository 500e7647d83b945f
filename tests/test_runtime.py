"""The fast path gives what eager PyTorch does."""

import gc
import json
import signal
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from torch import nn

from experiments import quantising
from incabin.activity.network import ActivityModel
from incabin.io.parallel import prefetched
from incabin.runtime import compiled
from incabin.runtime.fast_path import accelerated, heavy, speed_up_training
from incabin.runtime.int8 import quantise, recorded_ranges
from tests.support import QUIET, activity

CPU = torch.device("cpu")
TOLERANCE = 1e-5


class Network(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.layers = nn.Sequential(
            nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.BatchNorm2d(32), nn.Conv2d(32, 32, 1)
        )
        self.eval().requires_grad_(False)

    @heavy
    def forward(self, images):
        maps = self.layers(images)
        return maps, maps.mean(dim=(1, 2, 3))


def test_batches_of_any_length_and_size_give_pytorchs_answers():
    fast = accelerated(Network(), CPU)
    fast.forward.call.register_forward_hook(
        lambda *_: None if torch.compiler.is_exporting() else pytest.fail("eager")
    )
    for shape in ((5, 3, 8, 8), (1, 3, 8, 8), (139, 3, 8, 8), (2, 3, 12, 8)):
        images = torch.randn(shape)
        torch.testing.assert_close(fast(images), Network()(images), atol=TOLERANCE, rtol=0)


def test_a_network_with_an_autocast_block_of_its_own_converts():
    class Pooling(Network):
        @heavy
        def forward(self, images):
            maps = self.layers(images)
            with torch.autocast("cpu", enabled=False):
                return torch.cat([maps, nn.functional.max_pool2d(maps, 3, 1, 1)], dim=1)

    images = torch.randn(1, 3, 8, 8)
    torch.testing.assert_close(accelerated(Pooling(), CPU)(images), Pooling()(images), atol=TOLERANCE, rtol=0)


def test_a_kept_graph_is_reused_but_never_for_other_weights_or_when_damaged(monkeypatch):
    images, run = torch.randn(1, 3, 8, 8), Path("run")
    first = accelerated(Network(), CPU, run)(images)
    with monkeypatch.context() as patch:
        patch.setattr(torch.export, "export", export := Mock())
        torch.testing.assert_close(accelerated(Network(), CPU, run)(images), first)
        export.assert_not_called()
    next(run.rglob("*.xml")).write_text("<net")
    for seed in (0, 1):
        answer = accelerated(Network(seed), CPU, run)(images)
        torch.testing.assert_close(answer, Network(seed)(images), atol=TOLERANCE, rtol=0)


def test_int8_is_close_and_openvino_really_computes_in_it():
    images, network = torch.randn(4, 3, 16, 16), Network()
    with recorded_ranges(network) as ranges:
        exact, _ = network(images)
    assert list(ranges) == ["layers.2"]  # The stem is too narrow, and the last layer's input has a sign.
    quantise(network, ranges)
    imitated, _ = network(images)
    assert 0 < (imitated - exact).abs().max() < 0.03 * exact.abs().max()
    fast = accelerated(network, CPU)
    torch.testing.assert_close(fast(images)[0], imitated, atol=2e-3, rtol=0)
    ((graph, _),) = fast.forward.networks.values()
    assert any(
        "8" in op.rt_info["runtimePrecision"].astype(str) for op in graph.get_runtime_model().get_ops()
    )


@pytest.mark.parametrize("largest_loss", [1, -1])
def test_fit_allows_int8_only_if_the_validation_scores_hold(dad, monkeypatch, largest_loss):
    monkeypatch.setattr(quantising, "LARGEST_LOSS", largest_loss)
    model = ["--preset=paper", "--model.weights=null", "--model.width=64", "--data.size=[16,16]"]
    brief = ["--data.sources=[top_IR]", "--data.batch_size=8", "--trainer.max_steps=2"]
    assert activity("fit", "--data.root", dad, *model, *brief, "--run=run", *QUIET) == 0
    # At this width, only the last two stages have enough channels.
    assert len(ActivityModel.load("run").int8_ranges) == (8 if largest_loss > 0 else 0)
    assert json.loads(Path("run/run.json").read_text())["finished"]


def test_an_error_in_millimetres_may_fall_and_a_score_may_rise():
    exact = {"val/mks": 0.9, "val/error_3d_mm": 6}
    assert quantising.worsened(exact, {"val/mks": 0.95, "val/error_3d_mm": 4}) == []
    assert quantising.worsened(exact, {"val/mks": 0.89, "val/error_3d_mm": 7}) == ["mks", "error_3d_mm"]


def test_pytorch_runs_a_network_that_openvino_cannot(monkeypatch):
    monkeypatch.setattr(compiled.log, "warning", warning := Mock())
    monkeypatch.setattr(compiled._openvino(), "convert_model", Mock(side_effect=RuntimeError("no rule")))
    images = torch.randn(1, 3, 8, 8)
    torch.testing.assert_close(accelerated(Network(), CPU)(images), Network()(images), atol=0, rtol=0)
    assert "no rule" in str(warning.call_args)


def test_a_signal_is_safe_after_networks_were_dropped_in_any_order():
    networks = [accelerated(Network(seed), CPU) for seed in range(2)]
    for network in networks:
        network(torch.randn(1, 3, 8, 8))
    while networks:
        networks.pop(0)
        network = None
        gc.collect()
    before = signal.signal(signal.SIGUSR1, handler := Mock())
    signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)
    handler.assert_called_once()


def test_plain_mode_and_a_gpu_do_without_openvino(monkeypatch):
    monkeypatch.setattr(compiled, "_openvino", None)
    monkeypatch.setattr("incabin.runtime.fast_path.find_spec", bool)
    monkeypatch.setattr(torch, "compile", lambda method: lambda images: "compiled")
    monkeypatch.setattr(torch._dynamo.config, "suppress_errors", False)
    speed_up_training(network := Network(), torch.device("cuda"))
    assert network(None) == "compiled"
    monkeypatch.setenv("INCABIN_PLAIN", "1")
    images = torch.randn(1, 3, 8, 8)
    torch.testing.assert_close(accelerated(Network(), CPU)(images), Network()(images), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("kernel", "stride", "groups", "exact"),
    [(5, 1, 4, True), (3, 2, 4, True), (3, 1, 4, False), (5, 2, 1, False)],
)
def test_only_the_layers_that_bfloat16_slows_learn_in_float32(kernel, stride, groups, exact):
    layer, maps = nn.Conv2d(4, 4, kernel, stride, groups=groups), torch.randn(2, 4, 9, 9, requires_grad=True)
    (in_float32,) = torch.autograd.grad(layer(maps).sum(), layer.weight)
    speed_up_training(layer, CPU)
    with torch.autocast("cpu", torch.bfloat16):
        (mixed,) = torch.autograd.grad(layer(maps).sum(), layer.weight)
    torch.testing.assert_close(mixed, in_float32, atol=0.2, rtol=0.02)
    assert torch.equal(mixed, in_float32) == exact


def test_a_kernel_that_is_longer_than_the_clip_gets_its_true_gradient():
    layer, maps = nn.Conv3d(64, 64, 3, padding=1), torch.randn(8, 64, 2, 5, 6)
    (in_float32,) = torch.autograd.grad(layer(maps).sum(), layer.weight)
    speed_up_training(layer, CPU)
    with torch.autocast("cpu", torch.bfloat16):
        (mixed,) = torch.autograd.grad(layer(maps).sum(), layer.weight)
    torch.testing.assert_close(mixed, in_float32)


def test_prefetching_keeps_the_order_and_passes_an_error_on():
    def items():
        yield from range(7)
        raise OSError("damaged")

    assert list(prefetched(range(7), ahead=2, chunk=3)) == list(range(7))
    with pytest.raises(OSError, match="damaged"):
        list(prefetched(items(), ahead=2))

"""Pretrained weights, by name or from a file. Nothing falls back to random weights."""

import pickle
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from torch import Tensor, nn
from torchvision.models.video import R3D_18_Weights

from incabin.io.errors import UserError, some

KINETICS = "kinetics400"
IMAGENET = "imagenet"


def read_weights(weights: str, architecture: str) -> dict[str, Tensor]:
    """`weights` is a file, `kinetics400`, a timm name, or `imagenet` for timm's choice for `architecture`."""
    if Path(weights).is_file():
        return _read_file(Path(weights))
    repository = (
        None if weights == KINETICS else _timm_repository(architecture if weights == IMAGENET else weights)
    )
    try:
        if repository is None:
            return dict(R3D_18_Weights.KINETICS400_V1.get_state_dict(weights_only=True))
        return safetensors.torch.load_file(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # Each HTTP client has its own errors, and the remedy is the same for all.
        raise UserError(
            f"The {weights} weights could not be downloaded ({str(error).splitlines()[0]}). "
            "Fetch them elsewhere and pass --model.weights FILE, or pass --model.weights null for none."
        ) from error


def _timm_repository(name: str) -> str:
    name = name.removeprefix("timm/")
    if not timm.list_pretrained(name if "." in name else f"{name}.*"):
        raise UserError(
            f"{name} is neither a file nor the name of pretrained weights. "
            f"--model.weights takes a path, {IMAGENET}, {KINETICS}, a name such as resnet18.a1_in1k, or null."
        )
    return str(timm.get_pretrained_cfg(name).hf_hub_id)  # type: ignore[union-attr]


def _read_file(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
        return dict(content.get("state_dict", content))
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError) as error:
        raise UserError(
            f"{path} is not a file of plain tensors. Name a .safetensors or .pth file."
        ) from error


def timm_options(name: str, weights: str | None) -> dict[str, Any]:
    """What makes `timm.create_model(name, ...)` start from `weights`."""
    if not timm.is_model(name):
        raise UserError(f"timm has no network called {name}. `timm.list_models()` gives the names.")
    if weights is None:
        return {}
    tensors = read_weights(weights, name)
    with torch.device("meta"):
        # timm loads a feature extractor leniently, and would leave it random.
        require_fit(
            timm.create_model(name, num_classes=0), tensors, f"The weights {weights} are not {name}'s"
        )
    return {"pretrained_cfg_overlay": {"state_dict": tensors}}


def require_fit(network: nn.Module, tensors: dict[str, Tensor], complaint: str) -> None:
    misfits = [
        name
        for name, parameter in network.named_parameters()
        if name not in tensors or tensors[name].shape != parameter.shape
    ]
    if misfits:
        raise UserError(f"{complaint}: missing or of another shape are {some(misfits, most=3)}.")

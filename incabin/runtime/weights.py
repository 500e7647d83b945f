"""Pretrained weights, by name or from a file. Nothing falls back to random weights."""

import hashlib
import logging
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import safetensors.torch
import timm
import torch
from huggingface_hub import constants as hub_settings
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from torch import Tensor, nn
from torchvision.models.video import R3D_18_Weights

from incabin.io.errors import UserError, some

KINETICS, IMAGENET, COCO = "kinetics400", "imagenet", "coco"
_LONGEST_TIMEOUT_S = 86_400
"""The hub's HTTP client overflows on one of more than 24 days, which is how people ask for none."""


def read_weights(weights: str, architecture: str = "") -> dict[str, Tensor]:
    """From a file, an address, `kinetics400`, a timm name, or `imagenet`: timm's own for `architecture`."""
    if weights == KINETICS:
        weights = R3D_18_Weights.KINETICS400_V1.url
    if Path(weights).is_file():
        return _read_file(Path(weights))
    is_address = weights.startswith("https://")
    repository = None if is_address else _timm_repository(architecture if weights == IMAGENET else weights)
    hub_settings.HF_HUB_ETAG_TIMEOUT = min(hub_settings.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT_S)
    try:
        file = Path(hf_hub_download(repository, "model.safetensors")) if repository else _downloaded(weights)
    except Exception as error:  # Each HTTP client has its own errors, and the remedy is the same for all.
        raise UserError(
            f"The weights {weights} could not be downloaded ({str(error).splitlines()[0]}). "
            "Fetch them elsewhere and name that file as the weights, or name null for random ones."
        ) from error
    return _read_file(file)


def _downloaded(address: str) -> Path:
    file = Path(torch.hub.get_dir()) / "checkpoints" / address.rpartition("/")[2]
    if not file.is_file():
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(address, str(file))
    return file


def _timm_repository(name: str) -> str:
    name = name.removeprefix("timm/")
    if not timm.list_pretrained(name if "." in name else f"{name}.*"):
        raise UserError(
            f"{name} is neither a file nor the name of pretrained weights. "
            "docs/runs.md lists the names that each network takes."
        )
    return str(timm.get_pretrained_cfg(name).hf_hub_id)  # type: ignore[union-attr]


def _read_file(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        others = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zipfile(path) else []
        with torch.serialization.safe_globals([(_stand_in(name), name) for name in others]):
            content = torch.load(path, map_location="cpu", weights_only=True)
        return {
            name: value
            for name, value in content.get("state_dict", content).items()
            if torch.is_tensor(value)
        }
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        ValueError,
        EOFError,
        AttributeError,
    ) as error:
        raise UserError(
            f"{path} is not a file of plain tensors. Name a .safetensors or .pth file."
        ) from error


def _stand_in(name: str) -> Any:
    """OpenMMLab's checkpoints hold logs and arrays too. These take their place, and do nothing."""

    def ignore(*args: object) -> None:
        pass

    if name.casefold().endswith("dict"):
        return lambda *args: OrderedDict()
    return type("Ignored", (), {"__init__": ignore, "__setstate__": ignore})


def timm_options(name: str, weights: str | None) -> dict[str, Any]:
    """What makes `timm.create_model(name, ...)` start from `weights`."""
    if not timm.is_model(name):
        raise UserError(f"timm has no network called {name}. `timm.list_models()` gives the names.")
    if (published := timm.get_pretrained_cfg(name)) and published.fixed_input_size:
        raise UserError(f"{name} takes pictures of one size only. Name a convolutional network.")
    if weights is None:
        return {}
    tensors = read_weights(weights, name)
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of the classifier, which is not wanted.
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


def weights_checksum(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in (*network.parameters(), *network.buffers()):
        digest.update(tensor.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()

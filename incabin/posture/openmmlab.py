"""Imports mmpose and mmdet without a compiler, and finds their configs. Every workaround is here."""

import importlib
import importlib.util
import sys
import warnings
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import torchvision
import yaml
from torch import Tensor

from incabin.io.errors import UserError

INSTALL = (
    "pip install '.[openmmlab]' && "
    "pip install --no-deps mmengine==0.10.7 mmcv-lite==2.1.0 mmdet==3.3.0 mmpose==1.3.2"
)
_PACKAGES = ("mmpose", "mmdet")


class _Operators(ModuleType):
    """In place of mmcv's compiled part."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return torchvision.ops.nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: object, **kwargs: object) -> None:
            raise UserError(f"This network needs mmcv's compiled {name}. Install mmcv in place of mmcv-lite.")

        return missing


def _imports(name: str) -> bool:
    try:
        importlib.import_module(name)
    except ImportError, ValueError:  # A wheel built for another NumPy raises ValueError.
        return False
    return True


@cache
def _prepare() -> None:
    if not all(importlib.util.find_spec(name) for name in ("mmengine", "mmcv", *_PACKAGES)):
        raise UserError(f"OpenMMLab's configs need its packages. In incabin's folder, run: {INSTALL}")
    warnings.filterwarnings("ignore", module="mm(engine|cv|det|pose)")
    warnings.filterwarnings("ignore", "torch.meshgrid")
    if not _imports("mmcv._ext"):
        sys.modules["mmcv._ext"] = _Operators("mmcv._ext")
        sys.modules["mmcv._ext"].__spec__ = ModuleSpec("mmcv._ext", None)
    # mmengine would look for that part with `pkgutil.find_loader`, which Python no longer has.
    vars(importlib.import_module("mmengine.model.utils")).update(mmcv_full_available=lambda: True)
    if not _imports("xtcocotools.mask"):
        for part in ("", ".coco", ".cocoeval", ".mask"):
            sys.modules[f"xtcocotools{part}"] = importlib.import_module(f"pycocotools{part}")
    if not _imports("pkg_resources"):
        # mmengine asks it only whether a package is there, and where.
        for user in ("mmengine.utils", "mmengine.config.config"):
            vars(importlib.import_module(user)).update(
                is_installed=importlib.util.find_spec, get_installed_path=lambda name: str(_folder(name))
            )


def module(name: str) -> Any:
    _prepare()
    return importlib.import_module(name)


def _folder(package: str) -> Path:
    return Path(module(package).__file__).parent


def read_config(name: str) -> tuple[Any, str | None]:
    """From a file, or the name of one that OpenMMLab ships; and the address of its published weights."""
    path = Path(name)
    if not path.is_file():
        shipped = (file for package in _PACKAGES for file in (_folder(package) / ".mim").rglob("*.py"))
        if (found := next((file for file in shipped if file.stem == name.removesuffix(".py")), None)) is None:
            raise UserError(
                f"{name} is neither a file nor a config of mmpose or mmdet. Name one such as "
                "rtmpose-m_8xb256-420e_coco-256x192 or rtmdet_tiny_8xb32-300e_coco."
            )
        path = found
    indexes = (yaml.safe_load(index.read_text(encoding="utf-8")) for index in path.parent.glob("*.yml"))
    entries = [entry for index in indexes if isinstance(index, dict) for entry in index.get("Models", [])]
    address = next((e.get("Weights") for e in entries if Path(e.get("Config", "")).name == path.name), None)
    config = module("mmengine").Config.fromfile(path)
    _use_torchvision_operators(config.get("model"))
    return config, address


def _use_torchvision_operators(part: object) -> None:
    if isinstance(part, dict):
        if part.get("type") == "RoIAlign" and isinstance(sys.modules["mmcv._ext"], _Operators):
            part["use_torchvision"] = True
        part = list(part.values())
    for child in part if isinstance(part, list) else ():
        _use_torchvision_operators(child)

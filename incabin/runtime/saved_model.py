"""A trained model on disk: `model.json` says how to build it and `model.safetensors` fills it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

import safetensors.torch
from pydantic import PositiveFloat
from safetensors import SafetensorError
from torch import nn

from incabin.io.documents import read_json, read_versioned, validated, write_json
from incabin.io.errors import UserError
from incabin.io.files import write_bytes

FORMAT_VERSION = 1
SPEC_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
_INT8 = "int8_ranges"


class SavedModel(nn.Module):
    """A network that its `spec`, a dataclass, is enough to build."""

    task: ClassVar[str]
    spec_type: ClassVar[type]
    spec: Any
    int8_ranges: Mapping[str, float] = {}
    """The largest input of each convolution that may run in 8 bits."""
    int8_candidates = ""
    """A pattern for the names of the layers that gain from it."""

    def save(self, folder: Path) -> None:
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}
        write_bytes(folder / WEIGHTS_FILE, safetensors.torch.save(tensors))
        header = {"format_version": FORMAT_VERSION, "task": self.task}
        write_json(folder / SPEC_FILE, header | asdict(self.spec) | {_INT8: dict(self.int8_ranges)})

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """The model in a run folder, on the CPU and ready to predict."""
        return load_model(Path(folder), [cls])


def read_spec[Model: SavedModel](folder: Path, kinds: Sequence[type[Model]]) -> tuple[type[Model], Any]:
    """Which of these kinds of model the folder holds, and its spec."""
    path = folder / SPEC_FILE
    if not path.is_file():
        raise UserError(f"{folder} has no {SPEC_FILE}. Name a run folder that `fit` wrote.")
    document = read_versioned(path, FORMAT_VERSION)
    task = document.pop("task", None)
    document.pop(_INT8, None)
    for kind in kinds:
        if kind.task == task:
            return kind, validated(document, kind.spec_type, path)
    wanted = " or ".join(kind.task for kind in kinds)
    raise UserError(f"{folder} holds a model for the task {task}. Name a run whose task is {wanted}.")


def load_model[Model: SavedModel](folder: Path, kinds: Sequence[type[Model]]) -> Model:
    kind, spec = read_spec(folder, kinds)
    model = kind(spec)
    ranges = read_json(folder / SPEC_FILE).get(_INT8, {})
    model.int8_ranges = validated(ranges, dict[str, PositiveFloat], folder / SPEC_FILE)
    try:
        model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
    except (SafetensorError, FileNotFoundError, RuntimeError) as error:
        raise UserError(
            f"{folder / WEIGHTS_FILE} is missing, damaged, or from another run than {SPEC_FILE}. "
            "Copy both files again."
        ) from error
    return model.eval()

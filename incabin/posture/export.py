"""A whole-frame posture model as one graph, from an upright RGB image to what it shows."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from incabin.posture.belt_model import BeltModel
from incabin.posture.occupant_model import STRIDE, OccupantModel
from incabin.runtime.export import Arrays, Exported, Resize, sample_picture

EXPORTABLE = (OccupantModel, BeltModel)
_TOLERANCES = {"belt": 2e-3, "keypoints": 0.5, "scores": 5e-3, "occupied": 5e-3}


def _taught(model: OccupantModel | BeltModel) -> list[str]:
    inputs = model.spec.inputs
    taught = inputs.belt, inputs.keypoints, inputs.keypoints, inputs.empty_seats
    return [name for name, known in zip(_TOLERANCES, taught, strict=True) if known]


class _Graph(nn.Module):
    def __init__(self, model: OccupantModel | BeltModel, size: tuple[int, int]) -> None:
        super().__init__()
        self.model, self.size, self.window = model, size, model.spec.window(size)
        self.shrink = Resize(self.window.size, model.spec.size)
        self.enlarge = Resize([side // STRIDE for side in model.spec.size], self.window.size)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        (height, width), window = self.size, self.window
        padded = F.pad(
            image.float().permute(2, 0, 1), (0, window.size[1] - width, 0, window.size[0] - height)
        )
        outputs = self.model(self.shrink(padded).round().permute(1, 2, 0)[None])
        if isinstance(self.model, BeltModel):
            return (self.enlarge(outputs[0]) > 0,)
        pixels, scores = self.model.keypoints(outputs.heatmaps)
        origin, corner = torch.tensor(window.to_image(np.array([[0, 0], [1, 1]])), dtype=torch.float32)
        answers = {
            "belt": self.enlarge(outputs.belt[0])[:height, :width] > 0,
            "keypoints": origin + pixels[0] * (corner - origin),
            "scores": scores[0],
            "occupied": outputs.occupied[0].sigmoid(),
        }
        return tuple(answers[name] for name in _taught(self.model))


def exported(model: OccupantModel | BeltModel, size: tuple[int, int] | None) -> Exported:
    size = size or model.spec.inputs.image_size

    @torch.inference_mode()
    def expected(case: Arrays) -> list[np.ndarray]:
        (seen,) = model.look([case["image"]])
        answers = {"belt": seen.belt, "keypoints": seen.pixels, "scores": seen.scores}
        if isinstance(model, OccupantModel):
            answers["occupied"] = (
                model(model.batch([model.spec.window(size).fit(case["image"])])).occupied[0].sigmoid()
            )
        return [np.asarray(answers[name]) for name in _taught(model)]

    cases = [{"image": sample_picture((*size, 3), 110, 60, "uint8", seed)} for seed in range(2)]
    return Exported(
        _Graph(model, size), {name: _TOLERANCES[name] for name in _taught(model)}, cases, expected
    )

"""Whether frames come, and decisions are asked for, at a pace that suits a model."""

import logging
from collections.abc import Sequence

from incabin.activity.spec import ClipShape, Inputs
from incabin.io.errors import UserError

log = logging.getLogger(__name__)


def are_one_rate(rates: Sequence[float]) -> bool:
    return not rates or max(rates) <= 1.001 * min(rates)


def require_whole_steps(every: int, clip: ClipShape, setting: str) -> None:
    if every < 1 or every % clip.frame_step:
        raise UserError(f"{setting} must be a multiple of the frame step, {clip.frame_step}.")


def warn_if_unlike_training(rate: float, inputs: Inputs, place: object) -> None:
    if abs(rate / inputs.frame_rate - 1) > 0.1:
        log.warning(
            "%s has %g frames a second, and the model learned motion at %g.", place, rate, inputs.frame_rate
        )

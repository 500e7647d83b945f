"""What simulated drivers do. They sit on the left.

The top camera sees hands and lap, and the front camera head and shoulders. So messaging and the radio show
from the top only, and talking from the front only. Talking has the very poses of normal driving, faster.
"""

from dataclasses import replace

import numpy as np

from incabin.synthetic.body import LEFT, RIGHT
from incabin.synthetic.motion import ON_LAP, Gesture, Hand

NORMAL = "normal_driving"

_WHEEL: Hand = "cabin", (0.33, 0.17, 0.34)
_LOW_WHEEL: Hand = "cabin", (0.28, 0.11, 0.21)
_EAR: Hand = "head", (0.05, 0.11, -0.13)
_TEXTING: Hand = "cabin", (0.17, 0.16, 0.23)
_PHONE, _BOTTLE, _BOOK = (0.04, 0.04, 0.075), (0.035, 0.035, 0.11), (0.11, 0.11, 0.02)
_DRIVING = Gesture(_WHEEL, _WHEEL)

SEEN = {
    NORMAL: _DRIVING,
    "adjusting_radio": replace(_DRIVING, right=("cabin", (0.42, 0.36, 0.24))),
    "drinking": replace(
        _DRIVING, right=("head", (0.17, 0.04, -0.16)), head=(0, -10, 0), prop=(RIGHT, _BOTTLE)
    ),
    "messaging_left": replace(_DRIVING, left=_TEXTING, prop=(LEFT, _PHONE)),
    "messaging_right": replace(_DRIVING, right=_TEXTING, prop=(RIGHT, _PHONE)),
    "reaching_behind": replace(
        _DRIVING, right=("cabin", (-0.5, 0.5, 0.3)), trunk=(14, 5, -35), head=(0, 0, -45)
    ),
    "talking_with_passenger": replace(_DRIVING, head_hz=1.3),
    "talking_with_phone_left": replace(_DRIVING, left=_EAR, prop=(LEFT, _PHONE)),
    "talking_with_phone_right": replace(_DRIVING, right=_EAR, prop=(RIGHT, _PHONE)),
}
UNSEEN = {
    "adjusting_rear_view_mirror": replace(_DRIVING, right=("cabin", (0.35, 0.33, 0.72)), head=(0, -8, -20)),
    "head_dropping_dozing_off": replace(_DRIVING, trunk=(0, 8, 0), head=(8, 42, 0)),
    "picking_up_something": replace(_DRIVING, right=("cabin", (0.35, 0.45, -0.1)), trunk=(24, 28, 0)),
    "reading": Gesture(_TEXTING, ("cabin", (0.18, 0.03, 0.25)), head=(0, 25, 0), prop=(RIGHT, _BOOK)),
    "touching_face_hair": replace(_DRIVING, left=("head", (0.11, 0.05, -0.02))),
}


def gesture_of(activity: str, rng: np.random.Generator) -> Gesture:
    """A hand that the activity leaves free holds the wheel high or low; one of two may rest on the lap."""
    gesture = (SEEN | UNSEEN)[activity]
    left, right = (
        _LOW_WHEEL if hand == _WHEEL and rng.random() < 0.2 else hand
        for hand in (gesture.left, gesture.right)
    )
    if gesture.left == gesture.right == _WHEEL and rng.random() < 0.2:
        left, right = (ON_LAP, right) if rng.random() < 0.5 else (left, ON_LAP)
    return replace(gesture, left=left, right=right)

"""The window in which calibration points are clicked, and the picture by which they are checked."""

import cv2
import matplotlib.pyplot as plt
import numpy as np

from incabin.io.errors import UserError
from incabin.posture.calibration import Picks, Pixels
from incabin.posture.camera import DepthImage
from incabin.posture.overlay import blurred
from incabin.posture.study import Setup
from incabin.reports.figures import ORANGE, as_png, styled_figure

_ARROW_MM = 150
_SHARP_SHARE = 0.03
_AXIS_COLOURS = {"forward": "#ff4d4d", "inboard": "#3ddc84", "up": "#4da6ff"}
_PROMPTS = (
    "The seat back: click a left and a right point that mirror each other",
    "The head restraint: click a left and a right point that mirror each other",
    "Two points at the same height, such as on the console: the rear one, then the front one",
)


def clicked(colour: np.ndarray, *, with_level: bool) -> Picks:
    figure, axes = plt.subplots(figsize=(8, 9))
    try:
        if figure.canvas.required_interactive_framework is None:
            raise UserError(
                "There is no screen to click on. "
                "Give the points as pixels, with --seat and --head_restraint; "
                "`select` writes frames to read them from."
            )
        axes.imshow(colour)
        pairs: list[Pixels] = [[], [], []]
        for pair, prompt in zip(pairs, _PROMPTS[: 2 + with_level], strict=False):
            axes.set_title(f"{prompt}\n(a right click takes one back)", fontsize=10)
            figure.canvas.draw()
            pair += figure.ginput(2, timeout=0)
            if len(pair) < 2:
                raise UserError("Too few points were clicked, so nothing was written.")
            axes.plot(*np.transpose(pair), "+", color=ORANGE)
        return Picks(*pairs)
    finally:
        plt.close(figure)


def check_picture(
    colour: np.ndarray, depth: DepthImage, picks: Picks, setup: Setup, *, show_faces: bool, synthetic: bool
) -> bytes:
    """Somebody may be in the frame after all, so it is sharp only around the picked points."""
    assert setup.vehicle_axes is not None
    assert setup.seat_side is not None
    picked = np.array([*picks.seat, *picks.head_restraint, *picks.level])
    sharp = np.full(colour.shape[:2], show_faces, np.uint8)
    for pixel in np.rint(picked).astype(int).tolist():
        cv2.circle(sharp, pixel, round(_SHARP_SHARE * max(colour.shape)), 1, -1)
    directions = setup.vehicle_axes.forward_inboard_up(setup.seat_side)
    with styled_figure(9, 7, synthetic=synthetic) as figure:
        photo, relief = figure.subplots(1, 2, sharey=True)
        photo.imshow(cv2.copyTo(colour, sharp, blurred(colour)))
        heights_mm = (depth.points_mm(depth.all_pixels()[::8, ::8]) - setup.seat_point_mm) @ directions[2]
        shown = relief.imshow(
            heights_mm, extent=photo.images[0].get_extent(), cmap="turbo", vmin=-600, vmax=600
        )
        figure.colorbar(shown, shrink=0.6, label="mm above the seat point")
        relief.set_title("What is level has one colour")
        photo.set_title(f"Camera tilted down by {np.degrees(np.arcsin(-directions[2, 2])):.1f}°")
        photo.plot(*picked.T, "+", color=ORANGE, markersize=9)
        for name, origin in (("seat", setup.seat_point_mm), ("restraint", setup.head_restraint_point_mm)):
            if origin:
                start, *ends = depth.lens.project(np.vstack([origin, origin + _ARROW_MM * directions]))
                photo.annotate(name, start, (6, -12), textcoords="offset points", color="white")
                for end, (axis, shade) in zip(ends, _AXIS_COLOURS.items(), strict=True):
                    photo.plot(
                        *np.transpose([start, end]), color=shade, label=axis if name == "seat" else None
                    )
        photo.legend(labelcolor="linecolor", loc="lower left")
        return as_png(figure)

"""What real sensors make of the exact scene. These faults are the difficulty: never lower them."""

from typing import NamedTuple

import cv2
import numpy as np

from incabin.synthetic.belt import Belt
from incabin.synthetic.body import Body
from incabin.synthetic.cabin import Appearance
from incabin.synthetic.camera import Camera, View
from incabin.synthetic.shapes import Material

DEPTH_NOISE_AT_1_M = 0.0035
HOLE_SHARE = 0.105
BELT_HOLE_SHARE = 0.4
EDGE_STEP_M = 0.04
FALSE_EDGE_SHARE = 0.5


class Light(NamedTuple):
    direction: np.ndarray  # (time, 3), in the camera's frame
    strength: np.ndarray  # (time,)
    tint: np.ndarray  # (time, 3)
    shadow: np.ndarray  # (time, 4): the depth of moving bands of shade, their two frequencies and their phase


class Exposure:
    """One camera's exact view, with the belt and the clothing's pattern laid on the body."""

    def __init__(
        self, camera: Camera, view: View, look: Appearance, body: Body | None, belt: Belt | None
    ) -> None:
        self.camera, self.look = camera, look
        self.depth, self.materials = view
        self.pattern = np.ones_like(self.depth)
        if body is not None:
            to_plane = body.torso.axes.swapaxes(1, 2)[:, 1:]
            start = (to_plane @ (camera.position - body.torso.origin)[..., None])[..., 0].T.astype(np.float32)
            left, up = start[..., None, None] + self.depth * camera.rays(to_plane)
            if belt is not None:
                self.materials[belt.covers(self.materials, left, up)] = Material.BELT
            top = (self.materials >= Material.TRUNK) & (self.materials <= Material.SLEEVE)
            left, up = left[top], up[top]
            self.pattern[top] += sum(
                a * np.tanh(3 * np.sin(f * left + g * up + p)) for a, f, g, p in look.weave
            )

    def colour(self, light: Light, rng: np.random.Generator) -> np.ndarray:
        sun = np.maximum(0, np.einsum("ithw,ti->thw", self._normals(), light.direction.astype(np.float32)))
        shade = self.pattern * (0.5 + 0.75 * sun * self._sunlit(light))
        shade[self.materials == Material.OUTSIDE] = 1.2
        gain = (light.strength[:, None] * light.tint).astype(np.float32)[:, None, None]
        return _developed(self.look.colours.take(self.materials, axis=0) * shade[..., None] * gain, rng)

    def infrared(self, light: Light, rng: np.random.Generator) -> np.ndarray:
        """Lit by the camera's own lamp, and by some daylight."""
        lamp = (0.25 + 0.75 * np.abs(self._normals()[2])) * 0.3 / (0.1 + self.depth**2)
        daylight = 0.25 * light.strength.astype(np.float32)[:, None, None] * self._sunlit(light)
        return _developed(self.look.infrared.take(self.materials) * self.pattern * (lamp + daylight), rng)

    def sensed_depth(self, rng: np.random.Generator) -> np.ndarray:
        """In metres, and 0 where there is none."""
        return np.stack(
            [
                _sensed(depth, materials, rng)
                for depth, materials in zip(self.depth, self.materials, strict=True)
            ]
        )

    def _normals(self) -> np.ndarray:
        right, down = self.camera.slopes
        along_rows, along_columns = (
            slope * self.camera.focal_px for slope in np.gradient(self.depth, axis=(1, 2))
        )
        normals = np.stack(
            [along_columns, along_rows, -self.depth - right * along_columns - down * along_rows]
        )
        return normals / np.sqrt(np.einsum("ithw,ithw->thw", normals, normals))

    def _sunlit(self, light: Light) -> np.ndarray:
        depth, across, along, phase = light.shadow.astype(np.float32).T[..., None, None]
        right, down = self.camera.slopes
        return 1 - depth * np.clip(0.5 + 3 * np.sin(across * right + (along * down + phase)), 0, 1)


def _developed(radiance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    soft = np.stack([cv2.GaussianBlur(frame, (3, 3), 0.6) for frame in radiance])
    return np.clip(
        255 * np.sqrt(soft) * 0.85 + 3.5 * rng.standard_normal(soft.shape, np.float32), 0, 255
    ).astype(np.uint8)


def _sensed(depth: np.ndarray, materials: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    reach = np.ones((5, 5) if max(depth.shape) > 600 else (3, 3), np.uint8)
    near, far = cv2.erode(depth, reach), cv2.dilate(depth, reach)
    false = (far - near > EDGE_STEP_M) & (rng.random(depth.shape, np.float32) < FALSE_EDGE_SHARE)
    depth = depth.copy()
    depth[false] = rng.uniform(near[false], far[false])
    # Part of the noise is shared between neighbours, as in stereo matching, so averaging cannot remove it.
    noise = 0.8 * rng.standard_normal(depth.shape, np.float32) + 0.6 * _blotches(depth.shape, rng)
    depth += DEPTH_NOISE_AT_1_M * depth**2 * noise
    gaps = _blotches(depth.shape, rng)
    usual, on_belt = np.quantile(gaps[::3, ::3], [HOLE_SHARE, BELT_HOLE_SHARE])
    depth[
        (gaps < usual) | ((gaps < on_belt) & (materials == Material.BELT)) | (materials == Material.OUTSIDE)
    ] = 0
    return depth


def _blotches(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of unit variance, with about a hundred blotches along the longer side."""
    cell = max(2, max(shape) // 100)
    coarse = rng.standard_normal((shape[0] // cell + 1, shape[1] // cell + 1), np.float32)
    field = cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_LINEAR)
    return field / field[::3, ::3].std()

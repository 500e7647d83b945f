"""Projection and alignment against the RealSense SDK's."""

from typing import get_args

import numpy as np
import pytest

from incabin.io.realsense_sdk import realsense_sdk
from incabin.posture.camera import DepthImage, Distortion, Lens
from incabin.posture.frames import Frame
from incabin.posture.recordings import open_recording


@pytest.mark.parametrize("model", get_args(Distortion))
def test_projection_agrees_with_the_sdk(model):
    rs = realsense_sdk()
    lens = Lens(848, 480, (420, 421), (425.5, 238.2), model, (-0.055, 0.066, -0.0008, 0.0006, -0.021))
    theirs = rs.intrinsics()
    theirs.width, theirs.height, (theirs.fx, theirs.fy), (theirs.ppx, theirs.ppy) = (
        848,
        480,
        lens.focal_px,
        lens.centre_px,
    )
    theirs.model, theirs.coeffs = getattr(rs.distortion, model), lens.coefficients
    pixels = np.random.default_rng(0).uniform(0, [848, 480], (50, 2))
    points = 1000 * lens.rays(pixels)
    assert np.array(
        [rs.rs2_project_point_to_pixel(theirs, point) for point in points.tolist()]
    ) == pytest.approx(pixels, abs=0.01)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_turning_a_frame_turns_its_points_with_it(rotation):
    raw = np.random.default_rng(0).integers(500, 900, (6, 8)).astype(np.uint16)
    frame = Frame(0, 0, np.dstack([raw] * 3), DepthImage(raw, 1, Lens(8, 6, (10, 11), (3.2, 2.9))))
    turned = frame.upright(rotation)

    def cloud(frame):
        return frame.depth.points_mm(np.indices(frame.colour.shape[:2])[::-1].transpose(1, 2, 0))

    cos, sin = np.cos(np.radians(rotation)), np.sin(np.radians(rotation))
    assert (cloud(turned)[..., 2] == turned.colour[..., 0]).all()
    assert cloud(turned) == pytest.approx(
        np.rot90(cloud(frame), -rotation // 90) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
    )


@pytest.mark.parametrize("model", get_args(Distortion))
def test_a_turned_lens_bends_rays_as_before(model):
    lens = Lens(848, 480, (420, 425), (430, 235), model, (-0.05, 0.06, -0.008, 0.006, -0.02))
    points = np.random.default_rng(0).uniform([-400, -300, 600], [400, 300, 900], (20, 3))
    u, v = lens.project(points).T
    assert lens.turned().project(points[:, [1, 0, 2]] * [-1, 1, 1]) == pytest.approx(np.c_[479 - v, u])


def test_alignment_agrees_with_the_sdk_on_a_real_recording(real):
    rs, path = realsense_sdk(), real / "realsense/d435_office.bag"
    config, pipeline = rs.config(), rs.pipeline()
    config.enable_device_from_file(str(path), repeat_playback=True)
    pipeline.start(config).get_device().as_playback().set_real_time(False)
    frames = pipeline.wait_for_frames()
    raw = np.array(frames.get_depth_frame().get_data())
    theirs = np.array(rs.align(rs.stream.color).process(frames).get_depth_frame().get_data()).astype(float)
    pipeline.stop()

    (depth,) = [frame.depth for frame in open_recording(path).frames() if (frame.depth.raw == raw).all()]
    ours = depth.z_mm(np.indices(theirs.shape)[::-1].transpose(1, 2, 0))
    both = (theirs > 0) & ~np.isnan(ours)
    assert both.sum() > 0.9 * (theirs > 0).sum()
    assert np.quantile(np.abs(ours - theirs)[both] / theirs[both], 0.9) < 0.01

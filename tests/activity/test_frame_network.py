import pytest
import timm
import torch

from incabin.activity.frame_network import FrameNetwork
from tests.support import activity_spec


def frame_network(weights=None, **design):
    torch.manual_seed(0)
    return FrameNetwork(activity_spec(**design).architecture, 3, weights)


@pytest.mark.parametrize(
    ("name", "stride", "channels"),
    [("mobilenetv3_large_100", 32, 112), ("mobilenetv3_large_100", 8, 40), ("resnet18", 8, 128)],
)
def test_a_member_gives_timms_features_and_an_outline(tmp_path, name, stride, channels):
    torch.save(timm.create_model(name).state_dict(), weights := tmp_path / "weights.pth")
    whole = timm.create_model(
        name, pretrained=True, features_only=True, pretrained_cfg_overlay={"file": weights}
    )
    network, frames = (
        frame_network(str(weights), backbone=name, backbone_stride=stride),
        torch.randn(4, 3, 64, 64),
    )
    expected = dict(zip(whole.feature_info.reduction(), whole(frames), strict=True))
    torch.testing.assert_close(network.members[0].stages(frames)[-1], expected[stride], atol=1e-3, rtol=1e-3)
    assert network.outline_width == channels
    outlines = network(frames)[:, -network.outline_width :]
    torch.testing.assert_close(outlines, expected[min(16, stride)].mean(dim=(2, 3)), atol=1e-3, rtol=1e-3)


def test_members_learn_from_their_own_frames_and_answer_together():
    network, frames = frame_network(members=3), torch.randn(8, 3, 32, 32)
    rows = network(frames)
    for turn, member in enumerate(network.members):
        torch.testing.assert_close(rows[turn::3], member(frames[turn::3]))
    network.eval()
    first, second, third = (member(frames) for member in network.members)
    assert not first.allclose(second)
    torch.testing.assert_close(network(frames), (first + second + third) / 3)

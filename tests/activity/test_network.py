from dataclasses import replace
from itertools import product
from typing import get_args

import pytest
import timm
import torch
from sklearn.covariance import EmpiricalCovariance
from torchvision.models.video import r3d_18

from callbacks.moving_averages import follow
from incabin.activity.batches import Clips, Features
from incabin.activity.familiarity import Familiarity
from incabin.activity.frame_backbone import Brightening, FrameBackbone, thumbnails_of
from incabin.activity.fusion import Patches, PatchMasking, masked_sources
from incabin.activity.network import ActivityModel
from incabin.activity.r3d import R3D18
from incabin.activity.spec import ClipShape, FusionName, Source
from incabin.io.errors import UserError
from tests.support import activity_spec

EVERY_FUSION = pytest.mark.parametrize(("fusion", "steps"), list(product(get_args(FusionName), (1, 2))))
SUBSETS = torch.tensor(list(product([False, True], repeat=3))[1:])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_clips(spec, index):
    size = spec.inputs.clip.height
    frames = {
        s.name: 255 * torch.rand(int(index.max()) + 1, s.channels, size, size) for s in spec.inputs.sources
    }
    return Clips(frames, index, torch.ones(len(index), len(frames), dtype=bool))


@EVERY_FUSION
def test_each_fusion_uses_just_the_sources_that_are_present(fusion, steps):
    model = ActivityModel(activity_spec(fusion=fusion, fusion_steps=steps, mask_ratio=0.5)).eval()
    tokens = torch.randn(1, 3, 4, 32).repeat(len(SUBSETS), 1, 1, 1)
    with torch.no_grad():
        expected = model(Features(tokens, SUBSETS))
        with_garbage = model(Features(tokens.masked_fill(~SUBSETS[..., None, None], torch.nan), SUBSETS))
        assert model(Features(tokens, SUBSETS & False)).isnan().all()
    torch.testing.assert_close(with_garbage, expected)
    torch.testing.assert_close(expected.sum(dim=1), torch.ones(len(SUBSETS)))
    assert torch.pdist(expected).min() > 1e-5


@EVERY_FUSION
def test_each_fusion_trains_all_its_parameters_with_masks_and_missing_views(fusion, steps):
    model = ActivityModel(activity_spec(fusion=fusion, fusion_steps=steps, mask_ratio=0.9))
    tokens = torch.randn(len(SUBSETS), 3, 4, 32, requires_grad=True)
    fused, embeddings = model.encoder(Features(tokens, SUBSETS))
    (embeddings * torch.randn_like(embeddings))[fused.valid].sum().backward()
    assert all(
        p.grad is not None and p.grad.isfinite().all() for p in (tokens, *model.encoder.fusion.parameters())
    )
    assert not tokens.grad[~SUBSETS].any()
    assert fused.vectors[fused.valid].norm(dim=-1).detach() == pytest.approx(1, abs=1e-5)


def test_a_lone_source_shares_the_answer_with_the_fusion():
    spec = activity_spec(source_vote=0.25)
    spec = replace(spec, inputs=replace(spec.inputs, sources=spec.inputs.sources[:1]))
    model = ActivityModel(spec).eval()
    unvoted = ActivityModel(replace(spec, architecture=activity_spec().architecture)).eval()
    unvoted.load_state_dict(model.state_dict())
    features = Features(torch.randn(5, 1, 4, 32), torch.ones(5, 1, dtype=bool))
    alone = model.source_classifiers[0](features.tokens.mean(dim=(1, 2)))
    torch.testing.assert_close(
        model(features), (0.75 * unvoted(features).log() + 0.25 * alone).softmax(dim=1)
    )
    assert model(features._replace(present=~features.present)).isnan().all()


@pytest.mark.parametrize(("height", "shrunk"), [(33, 17), (170, 57)])
def test_frames_of_any_size_give_the_same_tokens_from_their_thumbnails(height, shrunk):
    clip = ClipShape(height, height, 2, 1, 1)
    backbone = FrameBackbone(activity_spec().architecture, clip, [Source("side", 3, 8)], None).eval()
    frames, index = torch.randn(1, 3, height, height), torch.zeros(1, 2, dtype=int)
    thumbnails = thumbnails_of(frames)[index]
    assert thumbnails.shape == (1, 2, shrunk, shrunk)
    torch.testing.assert_close(backbone(frames, index, thumbnails), backbone(frames, index))


def test_the_mask_is_drawn_for_each_clip_and_only_in_training():
    masking = PatchMasking(2, 10, 4, ratio=0.7)
    parts = [Patches(torch.zeros(2, 10, 4), torch.ones(2, 10, dtype=bool))] * 2
    (masked,) = masking(parts)
    assert masked.tokens.shape == (2, 6, 4)
    assert not torch.equal(masked.tokens[0], masked.tokens[1])
    (whole,) = masking.eval()(parts)
    torch.testing.assert_close(
        whole.tokens[0, 13], masking.source_embedding[1, 0] + masking.position_embedding[3]
    )


def test_masking_drops_whole_views_and_single_sources_but_never_all():
    present = torch.tensor([[True, True, True]] * 4000 + [[False, True, False]] * 100)
    kept = masked_sources(present, activity_spec().inputs.sources, ratio=0.4)
    assert (kept.any(dim=1) & (present | ~kept).all(dim=1)).all()
    shares = {tuple(row.tolist()): (kept[:4000] == row).all(dim=1).float().mean() for row in SUBSETS}
    assert shares[0, 0, 1] == pytest.approx(0.4 * (1 / 8 + 1 / 16), abs=0.02)
    assert shares[1, 0, 1] == pytest.approx(0.4 / 16, abs=0.01)


def backbone_with(members):
    spec = activity_spec(members=members)
    return FrameBackbone(spec.architecture, spec.inputs.clip, [Source("side", 3, 8)], None)


@pytest.mark.parametrize(("members", "sees_pictures"), [(1, True), (2, False)])
def test_beside_members_motion_sees_only_what_changes(members, sees_pictures):
    (motion,) = backbone_with(members).eval().motions
    clip, scenery = torch.randn(1, 4, 16, 16), torch.randn(16, 16)
    maps = motion.steps(clip)
    assert maps.allclose(motion.steps(clip + scenery), atol=1e-4) != sees_pictures
    assert not maps.allclose(motion.steps(clip[:, [0, 0, 0, 0]]), atol=1e-4)


@pytest.mark.parametrize(("members", "training", "share"), [(1, True, 1), (2, True, 0.5), (2, False, 1)])
def test_beside_members_half_of_the_training_clips_lack_motion(members, training, share):
    (motion,) = backbone_with(members).train(training).motions
    vectors = motion(motion.steps(torch.randn(1000, 2, 16, 16)))
    assert vectors.any(dim=1).float().mean() == pytest.approx(share, abs=0.07)


@pytest.mark.parametrize("members", [1, 2])
def test_motion_alone_can_be_learned(members):
    """The same frames in both classes: a bar that sways, and one that jumps once."""
    model = ActivityModel(activity_spec(("front",), frames=6, fusion="sum", members=members))
    optimizer, labels = torch.optim.Adam(model.parameters(), 3e-3), torch.arange(16) % 2
    order = torch.tensor([[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 1]])[labels] + 2 * torch.arange(16)[:, None]

    def clips():
        places = torch.randint(4, 24, (16, 1)) + torch.tensor([0, 4])[torch.rand(16, 2).argsort(dim=1)]
        bars = (torch.arange(32) - places.view(32, 1, 1, 1)).abs() < 2
        return Clips({"front": 200 * bars + 20 * torch.rand(32, 1, 32, 32)}, order, torch.ones(16, 1) > 0)

    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.nll_loss(model(clips()).log(), labels).backward()
        optimizer.step()
    assert (model.eval()(clips()).argmax(dim=1) == labels).all()


def test_familiarity_is_the_mahalanobis_distance_of_each_source_that_is_present():
    torch.manual_seed(0)
    labels, present = torch.arange(600) % 2, torch.ones(600, 2, dtype=torch.bool)
    tokens = (torch.randn(600, 2, 1, 4) @ (torch.eye(4) + 0.3)) + 3 * labels[:, None, None, None]
    tokens[:100, 1], present[:100, 1] = 1000, False
    familiarity = Familiarity(2, 2, 4)
    familiarity.fit(tokens[:, :, 0], present, labels, torch.arange(600) // 20)
    distances = familiarity.distances(Features(tokens, present, tokens[:, :, 0]), labels)
    apart = tokens[:, 0, 0] - torch.stack([tokens[kind::2, 0, 0].mean(dim=0) for kind in (0, 1)])[labels]
    squares = torch.tensor(EmpiricalCovariance().fit(apart).mahalanobis(apart)).float()
    torch.testing.assert_close(
        distances[:100:2, 0], (squares[:100:2] / squares[::2].mean()).sqrt(), rtol=0.03, atol=0
    )
    assert torch.equal(distances.isnan(), ~present)
    assert distances[100:].square().mean() == pytest.approx(1, abs=0.05)


def test_places_count_most_what_varies_between_recordings_but_not_within_one():
    torch.manual_seed(0)
    recordings, present = torch.arange(2000) // 100, torch.ones(2000, 1, dtype=torch.bool)
    points = torch.randn(2000, 1, 2) * torch.tensor([1, 3]) + 20 * torch.randn(20, 1, 2)[recordings]
    points[1000:] *= 10
    familiarity = Familiarity(1, 2, 2)
    familiarity.fit(points, present, (recordings >= 10).long(), recordings)
    places = familiarity.places(Features(points[:, :, None], present, points))
    spreads = places[:1000].view(10, 100, 2).std(dim=1).mean(dim=0)
    torch.testing.assert_close(spreads, torch.ones(2), atol=0.05, rtol=0)


def test_brightening_is_the_square_root_of_each_sources_raw_values():
    sources = Source("side", 1, 8, 64, 50), Source("depth", 1, 16, 900, 400)
    raw = torch.tensor([[0, 16, 64, 256], [0, 225, 900, 3600]])
    frames = torch.cat([(row - each.mean) / each.std for row, each in zip(raw, sources, strict=True)])
    expected = torch.cat([2 * each.mean / each.std * torch.tensor([-1, -0.5, 0, 1]) for each in sources])
    assert Brightening(sources)(frames.view(8, 1, 1, 1)).flatten() == pytest.approx(expected, abs=1e-3)


def test_overlapping_clips_share_their_frames_embeddings():
    spec = activity_spec()
    mixed = (Source("side", 3, 8, 100, 50), Source("top", 1, 16, 100, 50))
    spec = replace(spec, inputs=replace(spec.inputs, sources=mixed))
    model = ActivityModel(spec).eval()
    shared = random_clips(spec, torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]]))
    apart = shared._replace(
        frames={name: pool[shared.positions.flatten()] for name, pool in shared.frames.items()},
        positions=torch.arange(8).view(2, 4),
    )
    torch.testing.assert_close(model(shared), model(apart))


def test_r3d_loads_a_kinetics_file_and_gives_49_tokens(tmp_path):
    kinetics = r3d_18().eval()
    torch.save(kinetics.state_dict(), tmp_path / "r3d.pth")
    backbone = R3D18(ClipShape(112, 112, 8, 4, 2), 1, str(tmp_path / "r3d.pth")).eval()
    frames = torch.randn(8, 1, 112, 112)
    with torch.no_grad():
        tokens, _ = backbone(frames, torch.arange(8)[None])
        expected = kinetics(frames.transpose(0, 1).expand(1, 3, -1, -1, -1))
        assert tokens.shape == (1, backbone.patches, 512) == (1, 49, 512)
        torch.testing.assert_close(kinetics.fc(tokens.mean(dim=1)), expected, atol=1e-3, rtol=1e-3)


def test_resnet_weights_inflate_to_r3d(tmp_path):
    resnet = timm.create_model("resnet18").state_dict()
    resnet["layer3.0.bn2.running_mean"].normal_()
    torch.save(resnet, tmp_path / "resnet.pth")
    block = R3D18(ClipShape(32, 32, 8, 4, 2), 3, str(tmp_path / "resnet.pth")).layers[3][0]
    torch.testing.assert_close(block.conv1[0].weight.sum(dim=2), resnet["layer3.0.conv1.weight"])
    torch.testing.assert_close(block.conv2[1].running_mean, resnet["layer3.0.bn2.running_mean"])


def test_timm_weights_load_from_a_file(tmp_path):
    tensors = timm.create_model("test_resnet").state_dict()
    torch.save(tensors, tmp_path / "weights.pth")
    (backbone,) = ActivityModel(activity_spec(), str(tmp_path / "weights.pth")).encoder.backbones.networks
    torch.testing.assert_close(
        backbone.network.members[0].stages.model.layer2[0].conv1.weight, tensors["layer2.0.conv1.weight"]
    )


@pytest.mark.parametrize("backbone", ["r3d_18", "test_resnet"])
def test_the_wrong_weights_are_refused_and_never_replaced_by_random_ones(tmp_path, backbone):
    torch.save({"other.weight": torch.ones(1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match="missing or of another shape"):
        ActivityModel(activity_spec(backbone=backbone, width=512), str(tmp_path / "other.pth"))
    with pytest.raises(UserError, match="neither a file nor the name"):
        ActivityModel(activity_spec(backbone=backbone, width=512), "no/such/file.pth")


def test_a_weights_file_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Touch()}, tmp_path / "weights.pth")
    with pytest.raises(UserError, match="not test_resnet's"):
        ActivityModel(activity_spec(), str(tmp_path / "weights.pth"))
    assert not (tmp_path / "ran").exists()


def test_a_saved_model_predicts_as_before(tmp_path):
    model = ActivityModel(activity_spec()).eval()
    model.save(tmp_path)
    clips = random_clips(model.spec, torch.arange(8).view(2, 4))
    torch.testing.assert_close(ActivityModel.load(tmp_path)(clips), model(clips))


def test_the_key_encoder_follows_eq_11():
    query = ActivityModel(activity_spec()).encoder
    key = query.copy_for_keys()
    before = {name: tensor.clone() for name, tensor in key.state_dict().items() if tensor.is_floating_point()}
    for name in before:
        query.state_dict()[name].add_(1)
    follow(key, query, 0.9)
    for name, old in before.items():
        torch.testing.assert_close(key.state_dict()[name], 0.9 * old + 0.1 * (old + 1))

import numpy as np
import pytest
import torch

from datamodules.activity import ActivityData
from datamodules.clip_augmentation import ClipAugmentation
from datamodules.clip_batches import TrainingClips
from datamodules.samplers import BalancedBatches, Shard, ordered_batches
from incabin.activity.batches import Clips
from incabin.activity.clips import causal_clips, cut_windows
from incabin.activity.spec import ClipShape

PAPER = ClipShape(112, 112, frames=8, stride=4, frame_step=2)


def test_windows_overlap_by_half_and_never_cross_a_label():
    windows = cut_windows([np.repeat([0, -1, 1], [64, 3, 5])], 32, 16)
    assert np.array(windows[1:]).T.tolist() == [[0, 31, 0], [16, 47, 0], [32, 63, 0], [67, 71, 1]]


def test_a_clip_is_eight_evenly_spaced_frames_of_its_window():
    windows = cut_windows([np.zeros(32, int)], 32, 16).take(np.zeros(500, int))
    rows = windows.random_clips(PAPER, 1, np.random.default_rng(0)).rows
    assert (rows.min(), rows.max()) == (0, 31)
    assert {tuple(spacing) for spacing in np.diff(rows).tolist()} == {
        (stride,) * 7 for stride in (1, 2, 3, 4)
    }


def test_a_short_recording_is_padded():
    assert cut_windows([np.zeros(10, int)], 32, 16).clips(8, 4).rows.tolist() == [[0, 4, 8, 9, 9, 9, 9, 9]]


def test_continuous_clips_hold_only_the_past():
    rows = causal_clips([41], PAPER, every_rows=4).rows
    assert rows.max(axis=1).tolist() == list(range(0, 41, 4))
    assert rows[2].tolist() == [0, 1, 2, 3, 5, 6, 7, 8]
    assert rows[-1].tolist() == list(range(12, 41, 4))


def test_batches_are_balanced_and_processes_share_each_one():
    labels = np.repeat([0, 1, 2], [900, 70, 30])

    def batches(shard, epoch=0):
        sampler = BalancedBatches(labels, np.array([0.5, 0.25, 0.25]), 8, 20, 0, shard)
        sampler.set_epoch(epoch)
        return np.array([draw.items for draw in sampler])

    whole = batches(Shard())
    assert all(np.bincount(labels[batch]).tolist() == [4, 2, 2] for batch in whole)
    assert (np.sort(np.hstack([batches(Shard(0, 2)), batches(Shard(1, 2))])) == np.sort(whole)).all()
    assert (batches(Shard(), epoch=1) != whole).any()


def test_evaluation_gives_each_process_as_many_batches_and_misses_nothing():
    shards = [ordered_batches(21, 4, Shard(rank, 4)) for rank in range(4)]
    assert {len(shard) for shard in shards} == {2}
    assert {item for shard in shards for batch in shard for item in range(21)[batch]} == set(range(21))


def clips_of(*sources):
    frames = torch.randint(
        0, 255, (8, 1, 16, 20), generator=torch.Generator().manual_seed(0), dtype=torch.uint8
    )
    return Clips(
        dict.fromkeys(sources, frames), torch.arange(8).view(4, 2), torch.ones(4, len(sources), dtype=bool)
    )


def test_geometry_is_shared_within_a_view_only():
    geometry = ClipAugmentation(probability=1, jitter=0, blur_px=0, salt_and_pepper=0)
    frames = geometry(clips_of("top_IR", "top_depth", "front_IR"), torch.zeros(4, dtype=bool), seed=1).frames
    assert torch.equal(frames["top_IR"], frames["top_depth"])
    assert not torch.allclose(frames["top_IR"], frames["front_IR"], atol=5)


def test_a_source_is_augmented_alike_with_and_without_the_others():
    alone, together = (
        ClipAugmentation()(clips, torch.zeros(4, dtype=bool), seed=1).frames["top_IR"]
        for clips in (clips_of("top_IR"), clips_of("front_IR", "top_IR"))
    )
    assert torch.equal(alone, together)


def test_only_the_chosen_clips_are_mirrored():
    clips = clips_of("side")
    result = ClipAugmentation(probability=0)(clips, torch.tensor([True, False, False, False]), seed=0).frames[
        "side"
    ]
    expected = torch.cat([clips.frames["side"][:2].flip(-1), clips.frames["side"][2:]]).float()
    assert result == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("chance", [1, 0.3])
def test_a_splice_joins_two_clips_of_one_class_that_have_the_same_sources(chance):
    count = 200
    own, labels = torch.arange(count), (torch.arange(count) % 4).index_fill(0, torch.tensor([7]), 9)
    frames = own.view(-1, 1, 1, 1).expand(-1, 1, 8, 40).float()
    present = torch.column_stack([own >= 0, own % 3 > 0])
    clips = Clips({"top_IR": frames, "top_depth": frames}, own[:, None].repeat(1, 2), present)
    splice = ClipAugmentation(probability=0, frames=1, splice=chance)
    spliced = splice(clips, torch.zeros(count, dtype=bool), 0, labels)
    left, donors = spliced.frames["top_IR"][:, 0, 0, [0, -1]].round().long().T
    assert torch.equal(left, own)
    assert torch.equal(labels[donors], labels)
    assert torch.equal(present[donors], present)
    assert (donors != own).float().mean() == pytest.approx(chance, abs=0.1)
    assert torch.equal(spliced.frames["top_IR"], spliced.frames["top_depth"])
    assert torch.equal(spliced.thumbnails["top_IR"][:, 1, 0, -1].round().long(), donors)


def test_squeezed_clips_range_from_one_frame_to_the_whole_span_and_stay_in_their_window(dad):
    data = ActivityData(dad, size=(8, 8), frame_step=1, frames=4, stride=3)
    data.read_training_data()

    def spans(squeeze):
        augmentation = ClipAugmentation(shortest_stride=3, reverse=False, squeeze=squeeze)
        clips = TrainingClips.of(data.training, data.inputs, augmentation)
        first, last = clips.windows.first, clips.windows.last
        window = np.argmax(last - first)
        rows = clips.sample(np.full(1000, window), np.random.default_rng(0)).rows
        assert first[window] <= rows.min() < rows.max() <= last[window]
        assert (np.diff(rows) >= 0).all()
        return np.ptp(rows, axis=1)

    assert set(spans(0)) == {9}
    assert set(spans(0.5)) == set(range(10))
    assert np.mean(spans(0.5) == 9) == pytest.approx(0.5, abs=0.07)


def test_a_flip_swaps_left_and_right_and_validation_drivers_are_apart(dad):
    data = ActivityData(dad, size=(8, 8))
    data.read_training_data()
    assert data.validation.subjects
    assert not set(data.validation.subjects) & set(data.training.subjects)
    clips = TrainingClips.of(data.training, data.inputs, ClipAugmentation(flip=True))
    names = np.array(data.inputs.classes)[clips.labels]
    twins = dict(zip(names[~clips.mirrored], names[clips.mirrored], strict=True))
    assert twins["messaging_left"] == "messaging_right"
    assert twins["talking_with_phone_right"] == "talking_with_phone_left"
    assert twins["drinking"] == "drinking"

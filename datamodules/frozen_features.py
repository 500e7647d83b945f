"""The features of frozen backbones, computed once and kept on disk for every run that shares them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset
from tqdm import tqdm

from datamodules.clip_augmentation import ClipAugmentation
from datamodules.clip_batches import EvaluationClips, TrainingClips
from datamodules.samplers import Draw, Shard, ordered_batches
from incabin.activity.batches import Clips, EvaluationBatch, Features, TrainingBatch
from incabin.activity.clips import ClipReader, ClipTable
from incabin.activity.frame_store import FORMAT_VERSION, require_space
from incabin.activity.network import Backbones
from incabin.io.files import array_file, exclusive, fingerprint
from incabin.runtime.weights import weights_checksum

_CLIPS_A_PASS = 32


@dataclass(frozen=True)
class StoredFeatures:
    files: list[Path]  # one a source, with a row for each clip: its tokens, and then its outline
    present: Tensor
    token_shape: tuple[int, int]  # (patch, channel)

    def read(self, clips: np.ndarray | slice) -> Features:
        rows = np.stack([np.load(file, mmap_mode="r")[clips] for file in self.files], axis=1)
        tokens, outlines = torch.from_numpy(rows).float().tensor_split([math.prod(self.token_shape)], dim=2)
        return Features(tokens.unflatten(2, self.token_shape), self.present[clips], outlines)


@dataclass(frozen=True)
class TrainingFeatures(Dataset[TrainingBatch]):
    """Each window was sampled and augmented `draws` times; a query and its key are two of those."""

    clips: TrainingClips
    features: StoredFeatures
    draws: int

    def __getitem__(self, draw: Draw) -> TrainingBatch:
        choices = np.random.default_rng(draw.seed).random((self.draws, len(draw.items))).argsort(axis=0)
        queries, keys = (self.features.read(draw.items * self.draws + choice) for choice in choices[:2])
        labels = torch.from_numpy(self.clips.labels[draw.items])
        return TrainingBatch(
            queries, keys, labels, torch.from_numpy(self.clips.mirrored[draw.items]), draw.seed
        )


@dataclass(frozen=True)
class EvaluationFeatures(Dataset[EvaluationBatch]):
    features: StoredFeatures

    def __getitem__(self, clips: slice) -> EvaluationBatch:
        return EvaluationBatch(self.features.read(clips), torch.arange(clips.start, clips.stop))


@dataclass(frozen=True)
class FeatureStore:
    folder: Path
    backbones: Backbones
    device: torch.device

    def training(self, clips: TrainingClips, draws: int) -> TrainingFeatures:
        windows = np.arange(len(clips.labels)).repeat(draws)
        table = clips.sample(windows, np.random.default_rng(0))
        mirrored = torch.from_numpy(clips.mirrored[windows])
        return TrainingFeatures(
            clips, self._features(clips.reader, table, (clips.augmentation, mirrored)), draws
        )

    def evaluation(self, clips: EvaluationClips) -> EvaluationFeatures:
        return EvaluationFeatures(self._features(clips.reader, clips.table, None))

    def _features(
        self, reader: ClipReader, table: ClipTable, varied: tuple[ClipAugmentation, Tensor] | None
    ) -> StoredFeatures:
        files = []
        for position, source in enumerate(reader.sources):
            clips = table.recording.tobytes(), table.rows.tobytes()
            weights = weights_checksum(self.backbones.networks[position])
            tracks = [
                track.fingerprint for entry in reader.recordings if (track := entry.tracks.get(source.name))
            ]
            name = fingerprint(FORMAT_VERSION, clips, weights, source, tracks, varied and varied[0])
            files.append(self.folder / f"{name}.npy")
            if not files[-1].exists():
                with exclusive(self.folder, wait=True):
                    if not files[-1].exists():
                        self._compute(files[-1], position, replace(reader, sources=(source,)), table, varied)
        return StoredFeatures(files, reader.present(table), (self.backbones.patches, self.backbones.width))

    @torch.no_grad()
    def _compute(
        self,
        file: Path,
        position: int,
        reader: ClipReader,
        table: ClipTable,
        varied: tuple[ClipAugmentation, Tensor] | None,
    ) -> None:
        shape = len(table.rows), self.backbones.patches * self.backbones.width + self.backbones.outline_width
        require_space(self.folder, 2 * math.prod(shape))
        self.backbones.to(self.device)
        passes = ordered_batches(len(table.rows), _CLIPS_A_PASS, Shard())
        with array_file(file, shape, np.dtype(np.float16)) as stream:
            for part in tqdm(passes, f"Storing features of {reader.sources[0].name}", leave=False, delay=1):
                frames, index, present, _ = reader.read(table.take(part))
                clips = Clips(
                    {name: pool.to(self.device) for name, pool in frames.items()},
                    index.to(self.device),
                    present,
                )
                if varied is not None:
                    augmentation, mirrored = varied
                    clips = augmentation(clips, mirrored[part].to(self.device), seed=part.start)
                tokens, outlines = self.backbones.of_source(position, clips)
                stream.write(torch.cat([tokens.flatten(1), outlines], dim=1).half().cpu().numpy().tobytes())

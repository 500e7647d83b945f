"""Scores the model with sources lost, black or frozen, from a test's one pass of the backbones."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from callbacks.activity_scores import answers_to, data_of
from callbacks.gathering import Rows
from incabin.activity.batches import Clips, Features
from incabin.activity.clips import ClipReader, ClipTable
from incabin.activity.network import ActivityModel
from incabin.activity.scoring import class_scores, headline_scores, suffixed
from incabin.activity.spec import view_of

FAULTS = ("lost", "black", "frozen")
MOST_SUBSETS = 20
"""For each number of failed sources. Up to six sources, that is every subset."""
_LEAST_UNNOTICED_CLIPS = 500
"""Neighbouring clips share most of their frames, so black and frozen sources are scored on a spread."""


class SourceCollapse(Callback):
    """A lost source is left out of the fusion. A black or frozen one goes in, as nothing has noticed it.

    Logs `<score>_<fault>_<count>`, the mean over the subsets of that many failed sources, and
    `<score>_with_<a+b>` for each subset that remains. A frozen source repeats its recording's first frame.
    """

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.clips = data_of(trainer).evaluations["continuous"]
        self.subsets = _failed_subsets(len(self.clips.reader.sources))
        count = len(self.clips.table.rows)
        self.decisions = {fault: Rows(count) for fault in FAULTS}
        self.unnoticed_every = int(np.clip(count // _LEAST_UNNOTICED_CLIPS, 1, self.clips.reader.clip.frames))
        self.stills: dict[int, Tensor] = {}

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if dataloader_idx > 0:
            return
        model = pl_module.model
        assert isinstance(model, ActivityModel)
        tokens, present, _ = outputs.features
        downs = torch.tensor(
            [[source in failed for source in range(present.shape[1])] for failed in self.subsets],
            dtype=torch.bool,
            device=tokens.device,
        )
        with trainer.precision_plugin.test_step_context():
            lost = [model(Features(tokens, present & ~down)) for down in downs]
            self.decisions["lost"].add(batch.ids, torch.stack([outputs.probabilities, *lost], dim=1))
            if not lost or not (chosen := batch.ids % self.unnoticed_every == 0).any():
                return
            ids, tokens, present = batch.ids[chosen], tokens[chosen], present[chosen]
            for fault, still in zip(FAULTS[1:], self._stills_of(ids, model, tokens.device), strict=True):
                mixed = torch.where(downs[:, None, :, None, None], still, tokens).flatten(0, 1)
                parts = zip(
                    mixed.split(len(batch.ids)),
                    present.repeat(len(downs), 1).split(len(batch.ids)),
                    strict=True,
                )
                answers = torch.cat([model(Features(*part)) for part in parts])
                self.decisions[fault].add(ids, answers.unflatten(0, (len(downs), -1)).transpose(0, 1))

    def _stills_of(self, ids: Tensor, model: ActivityModel, device: torch.device) -> Tensor:
        recordings = self.clips.table.recording[ids.cpu().numpy()].tolist()
        for recording in set(recordings) - self.stills.keys():
            self.stills[recording] = _still_tokens(model, self.clips.reader, recording, device)
        return torch.stack([self.stills[recording] for recording in recordings], dim=1)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        samples = defaultdict(list)
        for fault in FAULTS if self.subsets else FAULTS[:1]:
            subsets = [(), *self.subsets] if fault == "lost" else self.subsets
            for failed, decisions in zip(
                subsets, self.decisions[fault].gathered().swapaxes(0, 1), strict=True
            ):
                scores = headline_scores(answers := answers_to(data, "continuous", decisions))
                named = suffixed(scores, f"{fault}_{len(failed)}")
                if fault == "lost" and failed:
                    remaining = [each.name for i, each in enumerate(data.inputs.sources) if i not in failed]
                    if len({*map(view_of, remaining)}) == 1:
                        scores |= class_scores(answers)
                    named |= suffixed(scores, f"with_{'+'.join(remaining)}")
                for name, value in named.items():
                    samples[name].append(value)
        pl_module.log_dict({name: float(np.mean(values)) for name, values in samples.items()})


def _failed_subsets(sources: int) -> list[tuple[int, ...]]:
    subsets = []
    for count in range(1, sources):
        choices = list(combinations(range(sources), count))
        subsets += [
            choices[i] for i in sorted(np.random.default_rng(0).permutation(len(choices))[:MOST_SUBSETS])
        ]
    return subsets


def _still_tokens(model: ActivityModel, reader: ClipReader, recording: int, device: torch.device) -> Tensor:
    """The tokens of a black clip and of a frozen one: (2, source, patch, channel)."""
    first = reader.read(ClipTable(np.array([recording]), np.zeros((1, reader.clip.frames), int)))
    frames = {
        name: torch.cat([0 * pool.float(), pool.float()]).to(device) for name, pool in first.frames.items()
    }
    index = torch.cat([first.positions, first.positions + 1]).to(device)
    return model.encoder.backbones(Clips(frames, index, first.present.expand(2, -1))).tokens

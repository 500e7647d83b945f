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
from incabin.activity.scoring import headline_scores, suffixed

FAULTS = ("lost", "black", "frozen")
MOST_SUBSETS = 20
"""For each number of failed sources. Up to six sources, that is every subset."""


class SourceCollapse(Callback):
    """A lost source is left out of the fusion. A black or frozen one goes in, as nothing has noticed it.

    Logs `<score>_<fault>_<count>`, the mean over the subsets of that many failed sources, and
    `<score>_with_<a+b>` for each subset that remains. A frozen source repeats its recording's first frame.
    """

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.clips = data_of(trainer).evaluations["continuous"]
        subsets = _failed_subsets(len(self.clips.reader.sources))
        self.cases = [("lost", ()), *((fault, failed) for fault in FAULTS for failed in subsets)]
        self.decisions = Rows(len(self.clips.table.rows))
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
        tokens, present = outputs.features
        with trainer.precision_plugin.test_step_context():
            recordings = self.clips.table.recording[batch.ids.cpu().numpy()].tolist()
            for recording in set(recordings) - self.stills.keys():
                self.stills[recording] = _still_tokens(model, self.clips.reader, recording, tokens.device)
            black, frozen = torch.stack([self.stills[recording] for recording in recordings], dim=1)
            decisions = [outputs.probabilities]
            for fault, failed in self.cases[1:]:
                down = torch.tensor(
                    [source in failed for source in range(present.shape[1])], device=tokens.device
                )
                if fault == "lost":
                    decisions.append(model(Features(tokens, present & ~down)))
                else:
                    still = black if fault == "black" else frozen
                    decisions.append(
                        model(Features(torch.where(down[:, None, None], still, tokens), present))
                    )
        self.decisions.add(batch.ids, torch.stack(decisions, dim=1))

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        samples = defaultdict(list)
        for (fault, failed), decisions in zip(
            self.cases, self.decisions.gathered().swapaxes(0, 1), strict=True
        ):
            scores = headline_scores(answers_to(data, "continuous", decisions))
            named = suffixed(scores, f"{fault}_{len(failed)}")
            if fault == "lost" and failed:
                remaining = [source.name for i, source in enumerate(data.inputs.sources) if i not in failed]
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

"""SuMoCo: supervised momentum contrast, with a classifier on detached features."""

import copy
from pathlib import Path
from typing import Any, Literal

import torch
from jsonargparse.typing import ClosedUnitInterval, NonNegativeFloat, PositiveFloat, PositiveInt
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from incabin.activity.batches import Decisions, EvaluationBatch, Features, TrainingBatch
from incabin.activity.fusion import ATTENTION_HEADS, masked_sources
from incabin.activity.losses import CONTRASTIVE_LOSSES, UNLABELLED, focal_loss
from incabin.activity.network import EMBEDDING_WIDTH, ActivityModel
from incabin.activity.queue import LabelledQueue
from incabin.activity.spec import ActivitySpec, Architecture, FusionName, is_binary
from incabin.activity.warm_start import from_single_source_runs
from incabin.io.errors import UserError, some
from lightning_modules.optimisation import can_fuse, with_cosine

PAPER_QUEUE_SIZE = 16_384
PAPER_MOMENTUM = 0.999
MEMORY_SHARE = 0.02
"""A scaled queue and key encoder remember this share of the run."""


class SuMoCo(LightningModule):
    """The activity model and its training. The defaults are the paper's.

    Args:
        backbone: `r3d_18`, or a timm network that embeds each frame on its own.
        weights: `kinetics400`, `imagenet`, a timm name, a file, or null for random weights.
        shared_backbone: Use one backbone for all sources.
        backbone_stride: A timm network is cut after its features at this stride.
        members: With one source and little data, up to this many timm networks learn side by side.
        grid: A timm network's features are pooled into this many cells a side, a token each.
        width: The channels of a token. R3D-18's pretrained weights need all 512.
        backbone_runs: Runs trained on one source each, whose backbones this model starts from.
        freeze_backbones: Keep those backbones as they are.
        fusion: How the sources are combined.
        fusion_steps: 1 fuses all sources at once; 2 fuses each view and then the views.
        mask_ratio: The share of patches that MHSA drops in training.
        source_mask_ratio: The share of training clips that lose a whole view, or some of their sources.
        dropout: In MHSA's blocks.
        contrastive_loss: SupCon, as in the authors' code, or the paper's Eq. 10.
        temperature: Of the contrastive loss.
        queue_size: With null, it is scaled to the run's length.
        momentum: Of the key encoder. With null, it is scaled to the run's length. With 0 there is none,
            and the queries serve as the keys.
        classifier_weight: How far the classifier's loss trains the encoder too.
        source_weight: Of a loss by which each source also learns to tell the classes on its own. Without it,
            the fusion leans on the easiest source and is slow to learn what only another shows.
        source_vote: With one source, the share of the answer that comes from that loss's classifier.
        focal_gamma: Of the classifier's loss. A binary model uses plain cross-entropy.
        label_smoothing: Of the classifiers' targets.
        learning_rate: Of the encoder.
        classifier_rate_factor: The classifier learns this many times faster.
        weight_decay: Of all parameters.
        decoupled_weight_decay: AdamW in place of Adam.
        restart_epochs: The cosine schedule's period. With null, the whole run.
        warmup_share: The share of the run over which the learning rate rises.
        averaged_share: The model that is validated and saved is a moving average of the weights, which
            remembers this share of the run. With 0 it is the latest weights.
        false_alarms_per_hour: The monitor's threshold is the lowest that keeps to this in validation.
    """

    model: ActivityModel

    def __init__(
        self,
        backbone: str = "r3d_18",
        weights: str | None = "kinetics400",
        shared_backbone: bool = False,
        backbone_stride: PositiveInt = 16,
        members: PositiveInt = 1,
        grid: PositiveInt = 2,
        width: PositiveInt = 512,
        backbone_runs: list[Path] | None = None,
        freeze_backbones: bool = False,
        fusion: FusionName = "mhsa",
        fusion_steps: Literal[1, 2] = 1,
        mask_ratio: ClosedUnitInterval = 0,
        source_mask_ratio: ClosedUnitInterval = 0,
        dropout: ClosedUnitInterval = 0.5,
        contrastive_loss: Literal["supcon", "eq10"] = "supcon",
        temperature: PositiveFloat = 0.07,
        queue_size: PositiveInt | None = PAPER_QUEUE_SIZE,
        momentum: ClosedUnitInterval | None = PAPER_MOMENTUM,
        classifier_weight: NonNegativeFloat = 0,
        source_weight: NonNegativeFloat = 0,
        source_vote: ClosedUnitInterval = 0,
        focal_gamma: NonNegativeFloat = 2,
        label_smoothing: ClosedUnitInterval = 0,
        learning_rate: PositiveFloat = 1e-3,
        classifier_rate_factor: PositiveFloat = 10,
        weight_decay: NonNegativeFloat = 1e-3,
        decoupled_weight_decay: bool = False,
        restart_epochs: PositiveInt | None = 5,
        warmup_share: ClosedUnitInterval = 0,
        averaged_share: ClosedUnitInterval = 0,
        false_alarms_per_hour: NonNegativeFloat = 1,
    ) -> None:
        super().__init__()
        if freeze_backbones and not backbone_runs:
            raise UserError(
                "--model.freeze_backbones needs trained backbones. Name them with --model.backbone_runs."
            )
        if width % (2 * ATTENTION_HEADS):
            raise UserError(f"--model.width must be a multiple of {2 * ATTENTION_HEADS}.")
        self.architecture = Architecture(
            backbone,
            backbone_stride,
            shared_backbone,
            grid,
            width,
            fusion,
            fusion_steps,
            mask_ratio,
            dropout,
            members,
            source_vote if source_weight else 0,
        )
        self.weights, self.backbone_runs, self.freeze_backbones = weights, backbone_runs, freeze_backbones
        self.contrastive_loss, self.temperature = CONTRASTIVE_LOSSES[contrastive_loss], temperature
        self.queue_size, self.momentum, self.focal_gamma = queue_size, momentum, focal_gamma
        self.learning_rate, self.classifier_rate_factor = learning_rate, classifier_rate_factor
        self.weight_decay, self.decoupled_weight_decay = weight_decay, decoupled_weight_decay
        self.restart_epochs, self.warmup_share = restart_epochs, warmup_share
        self.source_mask_ratio, self.classifier_weight = source_mask_ratio, classifier_weight
        self.label_smoothing, self.averaged_share = label_smoothing, averaged_share
        self.source_weight, self.false_alarms_per_hour = source_weight, false_alarms_per_hour

    def setup(self, stage: str) -> None:
        """The data decides the sources and the classes, so the networks are built here."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage == "fit":
            architecture = self.architecture.suited_to(len(data.inputs.sources), data.affordable_members)
            spec = ActivitySpec(architecture, data.inputs)
            runs = self.backbone_runs
            self.model = from_single_source_runs(spec, runs) if runs else ActivityModel(spec, self.weights)
            if leaked := set(self.model.spec.inputs.training_subjects) & set(data.validation.subjects):
                raise UserError(
                    f"The backbones were trained on {some(sorted(leaked))}, who would validate this run. "
                    "Give all these runs the same --data.validation_subjects."
                )
        if self.freeze_backbones:
            self.model.encoder.backbones.freeze()
        if stage == "fit":
            if self.freeze_backbones and not self.model.spec.architecture.source_vote:
                self.source_weight = 0  # That loss would reach nothing that the answer uses.
            self.model.source_classifiers.requires_grad_(self.source_weight > 0)
            memory_steps = max(2.0, MEMORY_SHARE * self.trainer.estimated_stepping_batches)
            if self.momentum is None:
                self.momentum = min(PAPER_MOMENTUM, 1 - 1 / memory_steps)
            size = self.queue_size or min(PAPER_QUEUE_SIZE, round(memory_steps * data.step_size))
            self.key_encoder = self.model.encoder.copy_for_keys() if self.momentum else None
            self.unaveraged = copy.deepcopy(self.model) if self.averaged_share else None
            if self.unaveraged:
                self.model.requires_grad_(False)
            self.queue = LabelledQueue(size, self.model.encoder.fusion.branches, EMBEDDING_WIDTH)

    @property
    def learner(self) -> ActivityModel:
        """What the optimiser changes."""
        return self.unaveraged or self.model

    def training_step(self, batch: TrainingBatch, batch_idx: int) -> Tensor:
        features = self.learner.encoder.backbones(batch.queries)
        present = masked_sources(features.present, self.model.spec.inputs.sources, self.source_mask_ratio)
        fused, queries = self.learner.encoder(features._replace(present=present))
        labels = torch.where(fused.valid, batch.labels[:, None], UNLABELLED)
        if self.key_encoder is not None:
            with torch.no_grad():
                # On running statistics, BatchNorm cannot leak a batch's make-up from the keys to the queries.
                key_fused, keys = self.key_encoder.eval()(batch.keys)
            self._push(keys, torch.where(key_fused.valid, batch.labels[:, None], UNLABELLED))

        contrastive = torch.stack(
            [
                self.contrastive_loss(
                    queries[:, b],
                    labels[:, b],
                    self.queue.keys[:, b],
                    self.queue.labels[:, b],
                    self.temperature,
                )
                for b in range(self.model.encoder.fusion.branches)
            ]
        ).mean()

        if self.key_encoder is None:
            self._push(queries, labels)

        logits = self.learner.classifier(fused.vectors.detach().lerp(fused.vectors, self.classifier_weight))
        gamma = 0 if is_binary(self.model.spec.inputs.classes) else self.focal_gamma
        classification = focal_loss(logits.flatten(0, 1), labels.flatten(), gamma, self.label_smoothing)

        self.log_dict({"train/contrastive": contrastive, "train/focal": classification}, prog_bar=True)
        return contrastive + classification + self._loss_of_each_source(features, batch.labels)

    def _loss_of_each_source(self, features: Features, labels: Tensor) -> Tensor | float:
        if not self.source_weight:
            return 0
        by_source = zip(self.learner.source_logits(features).unbind(1), features.present.T, strict=True)
        return self.source_weight * sum(
            focal_loss(logits, labels.where(present, UNLABELLED), 0, self.label_smoothing)
            for logits, present in by_source
        )

    def _push(self, keys: Tensor, labels: Tensor) -> None:
        """With those of all processes."""
        self.queue.push(
            *(
                self.trainer.strategy.all_gather(each).reshape(-1, *each.shape[1:])
                for each in (keys.detach(), labels)
            )
        )

    def validation_step(self, batch: EvaluationBatch, batch_idx: int, dataloader_idx: int = 0) -> Decisions:  # type: ignore[override]
        return self.model.decide(batch.clips)

    test_step = predict_step = validation_step  # type: ignore[assignment]

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        classifier_rate = self.learning_rate * self.classifier_rate_factor
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.learner.encoder.parameters() if p.requires_grad]},
            {"params": self.learner.source_classifiers.parameters()},
            {"params": self.learner.classifier.parameters(), "lr": classifier_rate},
        ]
        optimizer = torch.optim.Adam(
            groups,
            lr=float(self.learning_rate),  # The parser's own number types do not load safely.
            weight_decay=float(self.weight_decay),
            decoupled_weight_decay=self.decoupled_weight_decay,
            fused=can_fuse(self.trainer),
        )
        steps = int(self.trainer.estimated_stepping_batches)
        epoch_steps = int(self.trainer.num_training_batches) // self.trainer.accumulate_grad_batches
        period = self.restart_epochs * max(1, epoch_steps) if self.restart_epochs else steps
        return with_cosine(optimizer, period, warmup=round(self.warmup_share * steps))

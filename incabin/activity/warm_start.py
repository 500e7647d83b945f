"""Starting a fusion model from runs that were each trained on one source."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from incabin.activity.network import ActivityModel
from incabin.activity.spec import ActivitySpec
from incabin.io.errors import UserError, some


def from_single_source_runs(spec: ActivitySpec, runs: Sequence[Path]) -> ActivityModel:
    """Each source takes its run's backbone, and the normalisation that this backbone was trained with."""
    trained, models = {}, [ActivityModel.load(run) for run in runs]
    spec = replace(spec, architecture=replace(spec.architecture, members=models[0].spec.architecture.members))
    for run, single in zip(runs, models, strict=True):
        if len(single.spec.inputs.sources) != 1:
            raise UserError(
                f"{run} was trained on several sources. Name runs that had one, by --data.sources."
            )
        if _backbone_settings(single.spec) != _backbone_settings(spec):
            raise UserError(
                f"{run} has the backbone and clips {_backbone_settings(single.spec)}, and this run has "
                f"{_backbone_settings(spec)}. Train both with the same preset."
            )
        trained[single.spec.inputs.sources[0].name] = single
    if lacking := [source.name for source in spec.inputs.sources if source.name not in trained]:
        raise UserError(f"--model.backbone_runs has no run for {some(lacking)}. Add one for each source.")
    singles = [trained[source.name] for source in spec.inputs.sources]
    subjects = {
        subject for each in (spec, *(s.spec for s in singles)) for subject in each.inputs.training_subjects
    }
    inputs = replace(
        spec.inputs,
        sources=tuple(single.spec.inputs.sources[0] for single in singles),
        training_subjects=tuple(sorted(subjects)),
        synthetic=spec.inputs.synthetic or any(single.spec.inputs.synthetic for single in singles),
    )
    model = ActivityModel(ActivitySpec(replace(spec.architecture, shared_backbone=False), inputs))
    for network, single in zip(model.encoder.backbones.networks, singles, strict=True):
        network.load_state_dict(single.encoder.backbones.networks[0].state_dict())
    return model


def _backbone_settings(spec: ActivitySpec) -> tuple[object, ...]:
    design = spec.architecture
    return (
        design.backbone,
        design.backbone_stride,
        design.members,
        design.grid,
        design.width,
        spec.inputs.clip,
    )

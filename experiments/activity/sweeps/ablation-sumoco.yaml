# make ablation-sumoco, or: wandb sweep THIS_FILE
# The data and the preset come from INCABIN_DATA and INCABIN_PRESET.
name: ablation-sumoco
description: >-
  Table 2. SuMoCo on each source alone, with two classes and with one for each activity.
method: grid
metric: {name: published_auc_roc, goal: maximize}
command: ["${env}", "${interpreter}", -m, experiments.activity, trial, "${args}"]
parameters:
  data.binary:
    values: [true, false]
  data.sources:
    values: [[top_depth], [top_IR], [front_depth], [front_IR]]
  seed_everything:
    values: [0]

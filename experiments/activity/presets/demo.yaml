# The fast model's design on half a ResNet-18 and small frames, for a few minutes on two cores.
# It keeps SuMoCo's key encoder and masks no whole source, as the paper's ablations run on it.
model:
  backbone: resnet18
  weights: imagenet
  shared_backbone: true
  backbone_stride: 8
  grid: 3
  width: 64
  fusion: mhsa
  mask_ratio: 0.3
  dropout: 0
  temperature: 0.1
  queue_size: null # Both are scaled to the run's length.
  momentum: null
  classifier_weight: 1
  source_weight: 1
  focal_gamma: 0
  learning_rate: 2.5e-3
  classifier_rate_factor: 2
  weight_decay: 0.05
  decoupled_weight_decay: true
  restart_epochs: null
  warmup_share: 0.05
data:
  size: [56, 72]
  frame_step: 1
  frames: 6
  stride: 1
  validation_share: 0.125
  batch_size: 16
  normal_share: 0.25
  least_epoch_clips: 2000
  decide_every: 4
  validate_every: 4
  augmentation:
    frames: 1
    blur_px: 0
    salt_and_pepper: 0
trainer:
  max_epochs: 2
  limit_train_batches: 125

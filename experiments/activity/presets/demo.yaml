# The fast model's design with a tiny backbone and no pretraining, for about three minutes on two cores.
model:
  backbone: test_resnet # timm's smallest ResNet.
  weights: null
  shared_backbone: true
  backbone_stride: 16
  grid: 2
  width: 64
  fusion: mhsa
  mask_ratio: 0.5
  dropout: 0
  temperature: 0.1
  queue_size: null # Both are scaled to the run's length.
  momentum: null
  learning_rate: 4.0e-3
  classifier_rate_factor: 2
  weight_decay: 0.05
  decoupled_weight_decay: true
  restart_epochs: null
  warmup_share: 0.05
data:
  size: [48, 64]
  frame_rate: 12
  frame_step: 1
  frames: 4
  stride: 2
  batch_size: 32
  normal_share: 0.25
  least_epoch_clips: 3200
  decide_every: 4
  validate_every: 4
  augmentation:
    shortest_stride: 2
    frames: 2
    flip: false
    blur_px: 0
    salt_and_pepper: 0
trainer:
  max_epochs: 4

# One 2D backbone for all sources, which embeds each frame on its own. It trains on a CPU.
model:
  backbone: resnet18
  weights: imagenet
  shared_backbone: true
  backbone_stride: 16 # ResNet-18 without its last stage.
  grid: 3
  width: 128
  fusion: mhsa
  mask_ratio: 0.5
  dropout: 0
  temperature: 0.1
  queue_size: null # Both are scaled to the run's length.
  momentum: null
  learning_rate: 1.2e-3
  classifier_rate_factor: 2
  weight_decay: 0.05
  decoupled_weight_decay: true
  restart_epochs: null
  warmup_share: 0.05
data:
  size: [96, 128]
  frame_step: 1
  frames: 8
  stride: 4 # It divides the 8 frames between decisions, so each decision embeds only two new frames.
  batch_size: 24
  normal_share: 0.15
  least_epoch_clips: 3600
  validate_every: 4
  augmentation:
    probability: 0.8
    shortest_stride: 2
    frames: 2
    smallest_crop: 0.6
    shift: 0.08
    jitter: 0.3
    tint: 0.2
    grey: 0.2
    salt_and_pepper: 0
trainer:
  max_epochs: 3

# Hartleitner et al. (2022), Appendix F.
task: belt
model:
  encoder: resnet101
  weights: resnet101.tv_in1k # torchvision's ImageNet weights, which the paper's library used.
  side: 224
  dropout: 0.25
  learning_rate: 1.0e-3
  decoder_rate_factor: 5
  weight_decay: 3.0e-5
  plateau_epochs: 3
  plateau_factor: 0.25
data:
  batch_size: 8
  augmentation:
    quarter_turns: 0.5
    cutout: 0.5
    light: 0.1
    light_chance: 0.1
    grid_distortion: 0.1
    hue_shift: 0.5
trainer:
  max_epochs: 50

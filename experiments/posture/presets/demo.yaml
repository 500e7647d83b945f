# The fast model on a ResNet-18, at half of its pixels, for about three minutes on two cores.
task: occupant
model:
  encoder: resnet18
  weights: imagenet
  decoder_width: 64
  input_pixels: 35840 # 256x128
data:
  validation_share: 0.1
  batch_size: 6
  augmentation:
    flip: true
    rotation_deg: 6
    zoom: 0.1
    shift: 0.05
    light: 0.2
    light_chance: 0.6
    recolour: 0.5
trainer:
  max_epochs: 10

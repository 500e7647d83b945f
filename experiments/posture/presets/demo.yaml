# The fast model at a third of its pixels, for about three minutes on two cores.
model:
  encoder: resnet18
  weights: imagenet
  decoder_width: 64
data:
  input_pixels: 35840 # 256x128
  validation_share: 0.1
  batch_size: 6
trainer:
  max_epochs: 10

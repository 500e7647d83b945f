"""Saved models, pretrained weights, and the choice of device and precision."""

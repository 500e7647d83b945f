"""Occupant posture and belt fit from RGB-D recordings (Hartleitner et al., 2022)."""

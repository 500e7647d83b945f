"""Commands for occupant posture and belt fit."""

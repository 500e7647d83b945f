"""Driver activity, occupant posture and seat-belt fit from in-cabin cameras."""

"""What incabin is timed against. Each is a command of its own, written plainly and not slowed."""

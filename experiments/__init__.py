"""The commands that people run, with their presets and sweep files."""

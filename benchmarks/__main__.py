import importlib
import tempfile
from pathlib import Path

# Memory comes first, and torch is imported only after it: a child process starts with its parent's peak.
with tempfile.TemporaryDirectory() as scratch:
    for name in ("memory", "long_drive", "loading"):
        print(importlib.import_module(f"benchmarks.{name}").measure(Path(scratch) / name))

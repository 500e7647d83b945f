import tempfile
from pathlib import Path

from benchmarks import loading, memory

with tempfile.TemporaryDirectory() as scratch:
    for benchmark in (loading, memory):
        print(benchmark.measure(Path(scratch) / benchmark.__name__))

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments.verbs import guarded

SHIPPED = Path(__file__).parents[1] / "activity" / "sweeps"


def main(arguments: Sequence[str] | None = None) -> int:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    parser = argparse.ArgumentParser(
        "python -m experiments.sweep",
        description="Run a W&B sweep file with no server. Other options, such as --preset, go to every run.",
        allow_abbrev=False,
    )
    parser.add_argument("file", metavar="SWEEP.yaml", help=f"a file, or one of {', '.join(shipped)}")
    parser.add_argument("--seeds", type=int, nargs="+", help="repeat each run with these seeds")
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default runs/<the sweep's name>")
    options, extra = parser.parse_known_args(arguments)
    return guarded(
        lambda: _sweep(shipped.get(options.file, Path(options.file)), options.seeds, extra, options.out)
    )


def _sweep(path: Path, seeds: list[int] | None, extra: list[str], out: Path | None) -> int:
    from experiments.run_folder import RUNS
    from experiments.sweep.results import write_results
    from experiments.sweep.runner import execute, planned
    from experiments.sweep.sweep_file import SweepFile
    from incabin.io.files import exclusive

    sweep = SweepFile.read(path)
    out = out or RUNS / sweep.name.replace("/", "-")
    runs = planned(sweep, seeds, extra, out)
    with exclusive(out):
        execute(runs)
        write_results(out, sweep, runs)
    print(f"The page is {out / 'index.html'}")
    return 0 if all(run.folder.finished for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())

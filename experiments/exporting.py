"""The `export` verb of either pipeline."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path

from experiments.options import positive


def export(pipeline: str, parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument("--model", "--run", type=Path, metavar="RUN", required=True)
    parser.add_argument(
        "--size", type=positive, nargs=2, metavar=("HEIGHT", "WIDTH"), help="of the frames that it will get"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="by default RUN/model.onnx")
    options = parser.parse_args(arguments)

    from incabin.runtime.export import write_onnx
    from incabin.runtime.saved_model import SPEC_FILE, load_model

    graphs = importlib.import_module(f"incabin.{pipeline}.export")
    model, out = load_model(options.model, graphs.EXPORTABLE), options.out or options.model / "model.onnx"
    described = {SPEC_FILE: (options.model / SPEC_FILE).read_text(encoding="utf-8")}
    differences = write_onnx(out, graphs.exported(model, options.size and tuple(options.size)), described)
    print(f"{out} is written. It differs from PyTorch by:")
    print(*(f"  {name:<15}{difference:.1e}" for name, difference in differences.items()), sep="\n")

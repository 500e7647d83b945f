"""`inspect`: what each recording holds."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from experiments.posture import options as shared
from incabin.io.errors import UserError

log = logging.getLogger(__name__)


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    shared.add_recordings(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", default=Path("runs/inspect"), help="for inspect.html"
    )
    shared.add_show_faces(parser)
    options = parser.parse_args(arguments)

    from incabin.io.provenance import is_synthetic
    from incabin.posture.inspection import Inspection
    from incabin.reports.pages import write_page

    inspections, failures = [], []
    for drive in shared.drives(options):
        try:
            inspections.append(Inspection.of(drive, show_faces=options.show_faces))
            print(
                f"{drive.path}{' (synthetic)' * is_synthetic(drive.path)}",
                *inspections[-1].lines(),
                sep="\n  ",
            )
        except UserError as error:
            failures.append(str(error))
            log.error("Error: %s", error)
    if inspections:
        page, synthetic = (
            options.out / "inspect.html",
            any(is_synthetic(each.drive.path) for each in inspections),
        )
        write_page(
            page,
            "incabin.posture",
            "inspection.html",
            synthetic=synthetic,
            inspections=inspections,
            failures=failures,
        )
        print(f"The thumbnails are in {page}")
    return 1 if failures else 0

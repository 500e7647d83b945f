"""`report`: the pages and tables of all the results in a folder, with no frame read again."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from experiments.posture import options as shared
from incabin.io.errors import UserError

log = logging.getLogger(__name__)


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    parser.add_argument(
        "out", type=Path, metavar="DIR", help="what `analyze` wrote, on one machine or several"
    )
    parser.add_argument(
        "--study", type=Path, metavar="YAML", help="for new thresholds, covariates or acceleration files"
    )
    shared.add_show_faces(parser)
    options = parser.parse_args(arguments)
    if not options.out.is_dir():
        raise UserError(f"{options.out} is not a folder. Name the --out of `analyze`.")

    from incabin.io.files import exclusive
    from incabin.posture.report import PAGE, write_report
    from incabin.posture.results import Results
    from incabin.posture.study import Study

    with exclusive(options.out, wait=True):
        everything = Results.all_in(options.out)
        finished = [results for results in everything if results.current]
        if options.study:
            study = Study(options.study)
            for results in finished:
                results.adopt(study)
        problems = write_report(options.out, everything, show_faces=options.show_faces)
        print(f"The page is {options.out / PAGE}")
        for results in finished if options.study else ():
            results.write()
    for results in everything:
        if not results.current:
            log.error(
                "Error: %s is left out. %s", results.name, results.about.failure or "It has not finished."
            )
    return 0 if len(finished) == len(everything) and not problems else 1

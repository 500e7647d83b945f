"""`score`: the continuous protocol's scores for any `predictions.csv`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments.verbs import print_scores


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS.csv")
    parser.add_argument("--labels", type=Path, metavar="CSV", required=True, help="intervals, such as DAD's")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True)
    parser.add_argument("--normal_class", default="normal_driving", metavar="NAME")
    options = parser.parse_args(arguments)

    # Imported only now, so that a mistake in the arguments is answered at once.
    from experiments.run_folder import keeping_earlier_results
    from incabin.activity.bootstrap import bootstrap_intervals
    from incabin.activity.figures import score_figures, write_figures
    from incabin.activity.labels import IntervalLabels
    from incabin.activity.network import ActivityModel
    from incabin.activity.predictions import Predictions
    from incabin.activity.scoring import HEADLINE, continuous_scores
    from incabin.io.documents import write_metrics
    from incabin.io.errors import UserError
    from incabin.io.files import exclusive
    from incabin.io.provenance import is_synthetic
    from incabin.runtime.saved_model import SPEC_FILE, read_spec

    labels = IntervalLabels(options.labels, options.normal_class)
    answers = Predictions(options.predictions, options.normal_class).against(labels)
    if not (scores := continuous_scores(answers)):
        raise UserError(
            f"Of the frames in {options.predictions}, {options.labels} labels fewer than two kinds. "
            "Nothing can be scored."
        )
    run = options.predictions.parent
    synthetic = is_synthetic(options.labels) or (
        (run / SPEC_FILE).is_file() and read_spec(run, [ActivityModel])[1].inputs.synthetic
    )
    with exclusive(options.out), keeping_earlier_results(options.out):
        write_metrics(options.out, scores | bootstrap_intervals(answers), synthetic=synthetic)
        write_figures(options.out, score_figures(answers, synthetic=synthetic))
    print_scores(f"Scores over {len(answers.labels):,} frames", scores, HEADLINE, synthetic=synthetic)
    print(f"The results are in {options.out}")

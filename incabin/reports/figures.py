"""One look for every figure."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
from matplotlib.figure import Figure

INK, BLUE, ORANGE, GREY = "#1d2733", "#2563a8", "#d9730d", "#9aa5b1"

_STYLE = {
    "axes.edgecolor": GREY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "text.color": INK,
    "text.parse_math": False,  # Class and participant names are text, dollar signs and all.
}


@contextmanager
def styled_figure(width_in: float, height_in: float, *, synthetic: bool) -> Iterator[Figure]:
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((width_in, height_in), dpi=120, layout="constrained")
        if synthetic:
            figure.suptitle("Synthetic data", x=0.995, ha="right", color=ORANGE, fontsize=8)
        yield figure


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()

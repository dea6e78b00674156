"""The look that all figures share."""

from collections.abc import Iterable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: Okabe and Ito's colours, which stay apart in every common kind of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#333333")
INK, GREY, FAINT = "#1d2733", "#8793a1", "#dfe4ea"
#: The width, in inches, of a figure that spans the page.
WIDE = 10.0

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": FAINT,
    "legend.frameon": False,
    "lines.linewidth": 1.7,
}


def panels(count: int, height: float, width: float = WIDE, **options: Any) -> tuple[Figure, Any]:
    """A figure, and its one row of axes."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False, **options)[0]


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def line_style(number: int) -> dict[str, Any]:
    """Dashes tell lines apart once the colours have run out."""
    dashes = ("-", "--", ":", "-.")[number // len(PALETTE) % 4]
    return {"color": colour(number), "linestyle": dashes}


def label(name: object, limit: int = 42) -> str:
    """A user's name on one line, without the characters that XML forbids."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def name_rows(axes: Axes, names: Iterable[object]) -> None:
    """Label the rows 0, 1, ... from the top down."""
    names = [label(name) for name in names]
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def legend_below(figure: Figure, entries: Iterable[tuple[Artist, object]], columns: int) -> None:
    if entries := list(entries):
        # The space keeps a name that starts with "_", which matplotlib would take as hidden.
        names = [f" {label(name, 28)}" for _, name in entries]
        handles = [handle for handle, _ in entries]
        figure.legend(handles, names, loc="outside lower center", ncols=columns, handletextpad=0.3)

"""The look that all plots share. It is put on the axes, never on matplotlib's own settings."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

#: Okabe and Ito's colours, which stay apart in every common kind of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#333333")
BLUE, RED = PALETTE[:2]
INK, SOFT, GREY, FAINT = "#1d2733", "#566373", "#8793a1", "#dfe4ea"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":", "zorder": 1}
#: The height of a line of text, and the mean width of a letter, in units of the font's size.
LINE, LETTER = 1.2, 0.55
_NAME_WIDTH = 46
_PAGE = "graphpath-page"


def page_axes() -> Axes:
    """Axes outside pyplot, which take the size that the plot asks for."""
    return Figure().add_axes((0, 0, 1, 1), label=_PAGE)


def prepared(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or new ones whose plotting area has this size in inches."""
    if ax is None:
        from matplotlib import pyplot

        # Labels lie outside the plotting area, and the layout makes room for them.
        _, ax = pyplot.subplots(figsize=(width + 1, height + 1), layout="constrained")
    elif ax.get_label() == _PAGE:
        ax.figure.set_size_inches(width, height)  # type: ignore[union-attr]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    return ax


def font_size() -> float:
    return float(matplotlib.rcParams["font.size"])


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def line_style(number: int) -> dict[str, Any]:
    """Dashes tell lines apart once the colours have run out."""
    dashes = ("-", "--", ":", "-.")[number // len(PALETTE) % 4]
    return {"color": colour(number), "linestyle": dashes}


def direction_colours(directions: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """Warm is towards the positive class or higher values; several classes keep their colours."""
    known = {f"towards {name}": colour(number) for number, name in enumerate(classes)}
    found = sorted(set(directions) - {""})
    return {
        name: known.get(name)
        or (GREY if not name.startswith("towards") else None)
        or (RED if "higher" in name else BLUE if "lower" in name else colour(number))
        for number, name in enumerate(found)
    }


def label(name: object, width: int = _NAME_WIDTH) -> str:
    """A user's whole name in lines of ``width``, as text that neither XML nor TeX acts on."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    text = textwrap.fill(text, width)
    return text.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else text


def title(ax: Axes, text: str) -> None:
    ax.set_title(label(text, 60), loc="left", fontweight="bold", fontsize="medium", y=1)


def named_rows(
    ax: Axes | None,
    names: Iterable[object],
    width: float,
    columns: Mapping[str, Iterable[object]] | None = None,
) -> tuple[Axes, np.ndarray]:
    """Axes with a row for each name, from the top down, and where each row lies.

    ``columns`` are texts to the right of the rows, under their headings.
    """
    labels = [label(name) for name in names]
    cells = {
        heading: [label(value, 34) for value in values]
        for heading, values in (columns or {}).items()
    }
    lines = [max(text.count("\n") for text in row) for row in zip(labels, *cells.values())]  # noqa: B905
    heights = 1 + 0.72 * np.array(lines)
    rows = heights.cumsum() - heights / 2
    widths = [_widest([heading, *texts]) + font_size() for heading, texts in cells.items()]
    beside = 0 if ax else (_widest(labels) + sum(widths)) / 72
    ax = prepared(ax, width + beside, max(heights.sum(), 1) * 1.7 * font_size() / 72)
    ax.set_yticks(rows, labels)
    ax.set_ylim(heights.sum() + 0.1, -0.1)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=FAINT)
    ax.locator_params("x", nbins=4)
    starts = font_size() + np.cumsum([0, *widths])
    for start, (heading, texts) in zip(starts, cells.items(), strict=False):
        place = offset_copy(ax.get_yaxis_transform(), ax.figure, x=start, units="points")  # type: ignore[arg-type]
        ax.text(1, -0.2, heading, transform=place, fontweight="bold", color=SOFT, va="bottom")
        for row, text in zip(rows, texts, strict=True):
            ax.text(1, row, text, transform=place, va="center_baseline")
    return ax, rows


def row_edges(rows: np.ndarray) -> list[float]:
    """The boundaries of `named_rows`, from their middles."""
    edges = [0.0]
    for row in rows:
        edges.append(2 * row - edges[-1])
    return edges


def legend_below(
    ax: Axes,
    entries: Iterable[tuple[Artist, object]],
    columns: int,
    gap: float = 3.6,
    size: float | None = None,
) -> None:
    """``gap`` leaves room for the axis, in units of the font's size."""
    if entries := list(entries):
        below = offset_copy(ax.transAxes, ax.figure, y=-gap * font_size(), units="points")  # type: ignore[arg-type]
        ax.legend(
            [handle for handle, _ in entries],
            # The space keeps a name that starts with "_", which matplotlib would take as hidden.
            [f" {label(name, 32)}" for _, name in entries],
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=below,
            ncols=columns,
            fontsize=size,
            frameon=False,
            borderaxespad=0,
            handletextpad=0.3,
            handlelength=1.4,
            columnspacing=1.2,
        )


def _widest(texts: Iterable[str]) -> float:
    """In points, roughly: capitals are wider."""
    lines = (line for text in texts for line in text.splitlines())
    letters = max((len(line) + 0.3 * sum(map(str.isupper, line)) for line in lines), default=0)
    return letters * LETTER * font_size()

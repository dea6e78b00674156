"""Every figure, drawn once: saved for a manuscript and inlined in the page."""

import io
import re
import warnings

import matplotlib

from graphpath.report.figures import comparison, curves, network, rankings, training, tsne
from graphpath.report.figures.style import STYLE
from graphpath.report.results import Results

#: Each figure's name, the table that it needs, and the function that draws it.
_FIGURES = (
    ("curves", "predictions", curves.draw),
    ("comparison", "metrics", comparison.draw_models),
    ("controls", "controls", comparison.draw_controls),
    ("network", "pathways", network.draw),
    ("pathways", "pathways", rankings.draw_pathways),
    ("genes", "genes", rankings.draw_genes),
    ("paper-pathways", "pathways", rankings.draw_paper_pathways),
    ("paper-genes", "genes", rankings.draw_paper_genes),
    ("tsne", "tsne", tsne.draw),
    ("training", "history", training.draw),
)
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def write_figures(results: Results) -> dict[str, str]:
    """Save figures/NAME.svg, and return each as an element for the page."""
    folder = results.folder / "figures"
    folder.mkdir(exist_ok=True)
    elements = {}
    for name, table, draw in _FIGURES:
        if results[table].empty:
            continue
        with matplotlib.rc_context({**STYLE, "svg.hashsalt": name}), warnings.catch_warnings():
            # Text is saved as text, so the viewer's fonts supply what ours lack.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            text = io.StringIO()
            draw(results).savefig(text, format="svg", metadata=_NO_METADATA)
        svg = text.getvalue()
        (folder / f"{name}.svg").write_text(svg, encoding="utf-8")
        elements[name] = re.sub(r'\A.*?<svg .*?(viewBox=".*?").*?>', r"<svg \1>", svg, flags=re.S)
    return elements

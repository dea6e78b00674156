"""Each page's ```bash and ```python blocks run, in order, in an empty folder.

Blocks that need a download or the reader's own files are fenced as console, sh or py instead.
"""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    shell = "import subprocess; subprocess.run(['bash', '-ec', {!r}], check=True)"
    steps = [code if kind == "python" else shell.format(code) for kind, code in blocks(page)]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-c", "\n".join(steps)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_built_in_plugins_import_documented_names_only():
    rows = re.findall(r"^\| `graphpath.*", (ROOT / "docs/plugins.md").read_text("utf-8"), re.M)
    sources = (ast.parse(path.read_bytes()) for path in ROOT.glob("plugins/**/*.py"))
    imported = {
        (node.module, alias.name)
        for source in sources
        for node in ast.walk(source)
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "graphpath"
        for alias in node.names
    }
    documented = {
        pair for pair in imported if any(all(f"`{w}`" in row for w in pair) for row in rows)
    }
    assert imported == documented != set()

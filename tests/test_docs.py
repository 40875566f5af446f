"""Every Python block of the README and the manual runs, and every local link leads somewhere."""

import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```python[^\n]*\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
FENCED = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@each_of([page for page in PAGES if "```python" in page.read_text("utf-8")])
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    try:
        for block in blocks:
            # Padded, so that a traceback gives the line of the page.
            padding = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(padding + textwrap.dedent(block[2]), str(page), "exec"), namespace)
    finally:
        plt.close("all")


@each_of(PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#\s]+)", FENCED.sub("", page.read_text("utf-8")))
    assert not [name for name in targets if ":" not in name and not (page.parent / name).exists()]

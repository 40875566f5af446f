"""Redraw the manual's figures, and refresh the output that its general pages print.

Run as `python docs/figures/redraw.py`. A page's figures come from that page's own code.
"""

import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.decomposition import PCA

import sdrscale as sdr

FIGURES = Path(__file__).resolve().parent
GENERAL = ["index", "choosing-a-method", "reading-a-result", "coming-from-r", "saving"]
PAGES = [FIGURES.parent / f"{name}.md" for name in GENERAL]
PAGES += sorted((FIGURES.parent / "examples").glob("*.md"))
BLOCK = re.compile(r"(```python\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)


def draw_why() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 10))
    X[:, 1] = X[:, 0] ** 2 + 0.8 * X[:, 1]
    X[:, 5:] += rng.normal(size=(1500, 1))
    y = 0.2 * X[:, 0] - np.cos(1.5 * X[:, 0] + 0.6) + 0.15 * rng.normal(size=1500)
    views = {
        "PCA ignores y": PCA(1, whiten=True),
        "SIR is bent by curved predictors": sdr.SIR(1),
        "CSS(SIR()) finds the direction": sdr.CSS(sdr.SIR(), 1),
    }
    figure, axes = plt.subplots(1, 3, figsize=(10, 3.3), sharey=True, layout="constrained")
    for ax, (title, method), colour in zip(
        axes, views.items(), ["0.45", "0.45", "#0072b2"], strict=True
    ):
        ax.scatter(method.fit_transform(X, y), y, 7, color=colour, alpha=0.45, linewidths=0)
        ax.set(title=title, xlabel="first score", xlim=(-3.4, 3.4))
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("y")
    figure.suptitle("y depends on one direction among ten predictors", fontweight="bold")
    figure.savefig("why.png")


def run_page(page: Path) -> None:
    namespace: dict[str, object] = {}

    def run(block: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block[2], namespace)
        return block[1] + (f"\n```text\n{printed.getvalue()}```\n" if block[3] else "")

    page.write_text(BLOCK.sub(run, page.read_text("utf-8")), "utf-8")
    plt.close("all")


def main() -> None:
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        draw_why()
        for page in PAGES:
            run_page(page)
        for path in Path().glob("*.png"):
            # A palette makes the file several times smaller.
            image = Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
            image.save(FIGURES / path.name, optimize=True)


if __name__ == "__main__":
    main()

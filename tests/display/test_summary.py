"""The summary of a fit, as text and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import sdrscale as sdr
from sdrscale.labels.result import Detail
from tests.fits import cube, table, without_directions
from tests.variants import each_estimator

AWKWARD_NAMES = ["<b>bold</b>", "</table><hr>", "from $1 to $2", 'R&amp;D "quoted"']

#: Runs in the page, and writes down what a reader would see.
PROBE = """<script>
const view = document.querySelector(".sdrscale"), tables = [...view.querySelectorAll("table")];
document.body.innerText = "SEEN" + JSON.stringify({
  names: [...tables[1].querySelectorAll("tbody th")].map(cell => cell.innerText),
  strays: view.querySelectorAll("b, hr").length,
  note: view.querySelector(".note").innerText,
  tops: tables.map(table => table.getBoundingClientRect().top),
  overflow: view.scrollWidth - view.clientWidth,
  bar: getComputedStyle(tables[0].querySelector("td")).backgroundImage,
}) + "SEEN";
</script>"""


def test_summary_tells_rows_columns_loadings_and_warnings():
    X, y = table()
    X.loc[:2, "c"] = np.nan
    with pytest.warns(UserWarning, match="constant"):
        fit = sdr.SIR(1, nan_policy="omit").fit(X.assign(one=1.0), y, np.full(len(y), 2))
    text = str(fit.summary())
    assert "147 used, of total weight 294; 3 omitted" in text
    assert "4 used; 1 set aside" in text
    assert re.search(rf"score 0\n  a +{fit.to_dataset().loadings[0, 0]:.3f}", text)
    assert f"{fit.eigenvalues_[0]:.3f}" in text
    assert re.search("Warning: Set aside.*'one'", text)


def test_summary_of_a_grid_names_cells():
    text = str(sdr.SIR().fit(*cube()).summary())
    assert "2 lat × 3 lon; 2 masked" in text
    assert "lat=10.1, lon=0 " in text


def test_summary_tells_convergence_and_labelled_details():
    fit = sdr.SIR().fit(*table())
    details = {
        "converged": Detail(False),
        "n_iter": Detail(50),
        "candidate": Detail(np.array(["one", "two"]), ("candidate",)),
        "candidate_weight": Detail(np.array([0.25, 0.75]), ("candidate",)),
    }
    text = str(fit._adopt(fit.result_._replace(details=fit.result_.details | details)).summary())
    assert "NOT converged after 50 iterations" in text
    assert re.search(r"candidate +weight\n  one +0.25\n  two +0.75", text)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each_estimator
def test_every_fit_has_a_summary(estimator):
    X, y = table()
    fit = clone(estimator).fit(X, y)
    assert "150 used" in str(fit.summary(X))
    assert "150 used" in fit._repr_mimebundle_()["text/html"]


def test_fit_without_directions_has_a_summary():
    X, y = table()
    fit = without_directions(sdr.SIR().fit(X, y))
    assert "no direction was found" in str(fit.summary(X))
    assert "Loadings" not in fit._repr_html_()


def test_notebook_view_follows_scikit_learn_before_the_fit_and_in_text_mode():
    assert "sk-" in sdr.SIR()._repr_mimebundle_()["text/html"]
    with pytest.raises(NotFittedError):
        sdr.SIR().summary()
    with sklearn.config_context(display="text"):
        assert sdr.SIR().fit(*table())._repr_mimebundle_() == {"text/plain": "SIR()"}


def test_names_cannot_break_lines_of_text():
    X, y = table()
    assert r"two\nlines" in str(sdr.SIR().fit(X.rename(columns={"a": "two\nlines"}), y).summary())


def test_fit_and_summary_import_no_library_for_plots_or_files():
    script = (
        "import sys, sdrscale as sdr\n"
        "fit = sdr.SIR().fit(*sdr.datasets.make_dong()[:2])\n"
        "assert not [name for name in sys.modules if name.startswith('sdrscale.display')]\n"
        "fit._repr_html_(), fit.plot\n"
        "assert not {'matplotlib', 'xarray', 'h5py'} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_browser_shows_names_as_text(tmp_path):
    X, y = table()
    X.columns = AWKWARD_NAMES
    with pytest.warns(UserWarning, match="constant"):
        fit = sdr.SIR().fit(X.assign(**{"<hr>": 1.0}), y)
    page = tmp_path / "view.html"
    page.write_text(f"<!doctype html><meta charset=utf-8>{fit._repr_html_()}{PROBE}", "utf-8")
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *(f"--user-data-dir={tmp_path / 'profile'}", "--window-size=900,700"),
        *("--dump-dom", page.as_uri()),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(shown.split("SEEN")[1]))
    assert sorted(seen["names"]) == sorted(AWKWARD_NAMES)
    assert "'<hr>'" in seen["note"]
    assert (seen["strays"], seen["overflow"]) == (0, 0)
    assert seen["tops"][0] == seen["tops"][1]
    assert "linear-gradient" in seen["bar"]

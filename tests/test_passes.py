"""Passes over X are the cost out of core, so the manual's table of them is checked."""

import re
from pathlib import Path

import pytest

import sdrscale as sdr
from sdrscale.engine import graphs
from tests.support import CountingSource, two_index_data

DOCS = Path(__file__).parents[1] / "docs"
ROWS = re.findall(r"^\| (`.*) \| (\d+) \| (\d+) \|$", (DOCS / "large-data.md").read_text(), re.M)
LIMITS = {name: row[1:] for row in ROWS for name in re.findall(r"`(\w+)`", row[0])}
FUNCTIONS = ["dimension_test", "coordinate_test", "ladle", "bootstrap", "asymptotic_covariance"]


def test_the_table_names_every_reducer():
    kinds = {name: getattr(sdr, name) for name in sdr.__all__}
    assert set(LIMITS) == {name for name, kind in kinds.items() if hasattr(kind, "estimate")}


@pytest.mark.parametrize("name", [*LIMITS, *FUNCTIONS])
@pytest.mark.parametrize("fits", [True, False])
def test_passes_are_within_the_documented_number(name, fits, monkeypatch):
    if not fits:
        monkeypatch.setattr(graphs, "LOCAL_BUDGET_BYTES", 0)
    X, y = two_index_data(24_000)
    source, kind = CountingSource(X), getattr(sdr, name)
    if name in FUNCTIONS:
        kind(sdr.SIR(), source.lazy(8000), y)
    else:
        kind().fit(source.lazy(8000), y)
    assert 1 <= source.passes <= int(LIMITS.get(name, LIMITS["AutoDimension"])[not fits])

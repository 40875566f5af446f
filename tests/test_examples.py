"""The scripts under docs/examples run as a user would run them."""

import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    ("script", "arguments", "expected"),
    [
        ("quickstart.py", [], "directions"),
        ("cluster_job.py", [".", "--rows", "8000"], "squared: 1.9"),
    ],
)
def test_example_runs(script, arguments, expected, tmp_path):
    command = [sys.executable, DOCS / "examples" / script, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert expected in done.stdout

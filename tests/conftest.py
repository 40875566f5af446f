import json
import os
from pathlib import Path

# Both are read when their library is first imported.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["NUMBA_THREADING_LAYER"] = "workqueue"

import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


class Reference:
    """Public data sets, and what other packages return for them."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def table(self, dataset):
        return pd.read_csv(self.folder / f"{dataset}.csv")

    def case(self, peer, dataset):
        """X, y and the peer's results."""
        record = json.loads((self.folder / f"{peer}__{dataset}.json").read_text())
        table = self.table(dataset)
        return table[record["predictors"]], table[record["response"]], record["results"]


@pytest.fixture(scope="session")
def reference():
    if not os.environ.get("SDRSCALE_REFERENCE"):
        pytest.skip("SDRSCALE_REFERENCE does not name the folder of peers' outputs")
    return Reference(os.environ["SDRSCALE_REFERENCE"])


@pytest.fixture(scope="session")
def cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    with LocalCluster(n_workers=2, processes=True, **options) as running:
        yield running


@pytest.fixture
def client(cluster):
    """Makes two worker processes on loopback the active scheduler."""
    from distributed import Client

    with Client(cluster) as connected:
        yield connected

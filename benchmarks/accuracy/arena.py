"""The default calls on real tables, beside the best recorded rival of each family.

SDRSCALE_ARENA names the folder with the tables, the rivals' scores and the protocol.
SDRSCALE_REDUCER may name another reducer than AutoSDR.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import sdrscale as sdr


def run() -> Iterator[dict[str, Any]]:
    if "SDRSCALE_ARENA" not in os.environ:
        raise SystemExit("Set SDRSCALE_ARENA to the folder that holds the real tables.")
    sys.path.append(os.environ["SDRSCALE_ARENA"])
    arena = importlib.import_module("arena")
    with contextlib.redirect_stdout(sys.stderr):
        table = arena.run(reducer=getattr(sdr, os.environ.get("SDRSCALE_REDUCER", "AutoSDR")))
    groups = table.kind.where(~table.kind.str.startswith("wide"), "wide")
    for kind, own in table.groupby(groups, sort=False):
        means = own[["ours", "linear", "black box", "our view", "view"]].mean()
        yield {"tables": f"{len(own)} {kind}", **means}
    for measure, value in arena.summary(table).items():
        yield {"measure": measure, "value": value}

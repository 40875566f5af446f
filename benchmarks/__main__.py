"""Print one table of speed ratios, or those of the sweep or of the named accuracy studies."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
from collections.abc import Iterable
from typing import Any

from benchmarks import accuracy, speed

_SLOW = "cluster"


def print_tables(rows: Iterable[dict[str, Any]]) -> None:
    """Markdown, a row at a time; a change of columns starts a new table."""
    columns: list[str] = []
    for row in rows:
        if list(row) != columns:
            columns = list(row)
            print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    suites, studies = (
        [module.name for module in pkgutil.iter_modules(package.__path__)]
        for package in (speed, accuracy)
    )
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--speed", nargs="+", choices=suites, help=f"by default, all but {_SLOW}")
    parser.add_argument("--accuracy", nargs="+", choices=studies, default=[])
    parser.add_argument("--samples", type=int, help="simulated samples for each cell of a study")
    parser.add_argument("--sweep", nargs="*", metavar="NxP", help="by default, nine shapes")
    parser.add_argument("--patience", type=int, default=60, help="seconds for a call of the sweep")
    options = parser.parse_args()
    if options.sweep is not None:
        from benchmarks import sweep

        return print_tables(sweep.tables(options.sweep, options.patience))
    for name in options.accuracy:
        study = importlib.import_module(f"benchmarks.accuracy.{name}")
        print_tables(study.run(options.samples) if options.samples else study.run())
    chosen = options.speed or ([] if options.accuracy else [s for s in suites if s != _SLOW])
    modules = (importlib.import_module(f"benchmarks.speed.{name}") for name in chosen)
    print_tables(comparison.row() for module in modules for comparison in module.run())


if __name__ == "__main__":
    main()

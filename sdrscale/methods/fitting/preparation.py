"""Refuse rows that no method can fit."""

from __future__ import annotations

from sdrscale.checks import FitRefused
from sdrscale.labels.cleaning import Rows
from sdrscale.labels.wording import counted
from sdrscale.methods.fitting.training import Training

#: A p x p matrix of this side takes 800 MB, and minutes to decompose.
MAX_FEATURES = 10_000


def prepare(rows: Rows, regularized: bool) -> Training:
    require_variation(rows, regularized)
    n, p = rows.survey.n_rows, len(rows.columns)
    if min(n, p) > MAX_FEATURES:
        raise FitRefused(
            f"X has {n:,} rows and {p:,} features, but one of the two must be at most "
            f"{MAX_FEATURES:,}. Coarsen the grid, reduce X with PCA first, or use SparseSIR."
        )
    return Training(rows)


def require_variation(rows: Rows, regularized: bool) -> None:
    n, p = rows.survey.n_rows, rows.n_free
    if n >= 3 and rows.survey.is_constant:
        raise FitRefused(
            "y is constant (1 class or value) on the rows in use, so no direction can explain it."
        )
    if n < 3 or (n <= p and not regularized):
        raise FitRefused(_why_too_few(rows))


def _why_too_few(rows: Rows) -> str:
    n, p, omitted = rows.survey.n_rows, rows.n_free, rows.survey.n_missing
    found = f"{counted(n, 'sample')} (rows in use) for {counted(p, 'feature')}"
    remedy = (
        "At least 3 are needed."
        if n < 3
        else 'A fit needs more rows than features, or regularization="auto" (or a number).'
    )
    if not omitted:
        return f"X has only {found}. {remedy}"
    worst = rows.describe_missing()
    where = f"Most are missing in {worst}: fill or drop those." if worst else "They lack y."
    return f"The nan_policy dropped {omitted} rows, which leaves too few: {found}. {where} {remedy}"

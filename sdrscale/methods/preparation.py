"""Refuse rows that no method can fit, and settle how the rest are whitened."""

from __future__ import annotations

from sdrscale.labels.cleaning import Rows
from sdrscale.labels.wording import counted
from sdrscale.methods.training import Training

#: A p x p matrix of this side takes 800 MB, and minutes to decompose.
MAX_FEATURES = 10_000


def prepare(rows: Rows, regularization: float | str | None) -> Training:
    n, p = rows.survey.n_rows, len(rows.columns)
    if n < 3 or (n <= p and not regularization):
        raise ValueError(_why_too_few(rows))
    if (rows.survey.low == rows.survey.high).all():
        raise ValueError(
            "y is constant (1 class or value) on the rows in use, so no direction can explain it."
        )
    if p > MAX_FEATURES:
        raise ValueError(
            f"X has {p:,} features, above the limit of {MAX_FEATURES:,}. Reduce them first, by "
            "coarsening the grid or with PCA."
        )
    return Training(rows, float(regularization or 0))


def _why_too_few(rows: Rows) -> str:
    n, p, omitted = rows.survey.n_rows, len(rows.columns), rows.survey.n_missing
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
    return (
        f'nan_policy="omit" dropped {omitted} rows, which leaves too few: {found}. {where} {remedy}'
    )

"""Partial dimension reduction: the directions that matter within the groups of a covariate."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import FitRefused
from sdrscale.labels.result import Detail
from sdrscale.labels.wording import counted
from sdrscale.methods.fitting.estimate import Estimate, Limit, choose_n_components
from sdrscale.methods.fitting.training import Training
from sdrscale.methods.moment.slices import GroupedSlices
from sdrscale.numerics.moments import Moments
from sdrscale.numerics.spectra import descending_eigh, resolved_eigh
from sdrscale.numerics.sums import Sums
from sdrscale.numerics.whitening import RESOLUTION

#: Each group takes its own passes over y.
MAX_GROUPS = 256


def estimate_within_groups(method: Any, data: Training) -> Estimate:
    """The groups' candidate matrices, averaged by weight and whitened by the pooled covariance."""
    functions, labels = slice_each_group(method, data)
    moments, parts = data.moments(functions), [slice(*run) for run in pairwise(functions.bounds)]
    shares = np.array([moments.shares[part].sum() for part in parts])
    means = np.array([moments.first[part].sum(axis=0) for part in parts]) / shares[:, None]
    pooled = _pooled_whitening(shares, means)
    counts = np.array([np.count_nonzero(moments.shares[part]) for part in parts])
    d = choose_n_components(method.n_components, data, *_limits(method, counts, pooled.shape[1]))
    matrix = sum(
        share * method.candidate_matrix(_within(moments, part, mean).mapped(pooled), slices)
        for share, part, mean, slices in zip(shares, parts, means, functions.slices, strict=True)
    )
    eigenvalues, eigenvectors = descending_eigh(np.asarray(matrix))
    details = {
        "groups": Detail(labels, ("group",)),
        "group_counts": Detail(shares * data.survey.weight, ("group",)),
        "group_slices": Detail(counts, ("group",)),
        "n_slices": Detail(int(counts.sum())),
    }
    lost = len(pooled) - pooled.shape[1]
    notice = UserWarning(
        f"Set aside, being constant within every group: {counted(lost, 'combination')} of the "
        "columns of X. Leave the covariate that defines the groups out of X."
    )
    points = {"group_means": Detail(means, ("group",))}
    return Estimate(
        pooled @ eigenvectors[:, :d], eigenvalues, details, points, (notice,) * (lost > 0)
    )


def slice_each_group(method: Any, data: Training) -> tuple[GroupedSlices, Array]:
    labels = data.rows.group_labels
    assert labels is not None
    if len(labels) > MAX_GROUPS:
        raise FitRefused(
            f"groups has {len(labels):,} distinct labels, above the limit of {MAX_GROUPS}. It "
            "must be categorical: join rare groups, or make a numeric covariate a column of X."
        )
    groups = [g for g in range(len(labels)) if len(data.ranks(0, g).histogram.low)]
    slices = (method._slices(data, partial(data.ranks, group=g)) for g in groups)
    functions = GroupedSlices(tuple(groups), tuple(slices))
    method._check_size(int(functions.bounds[-1]), data)
    return functions, labels[groups]


def _pooled_whitening(shares: Array, means: Array) -> Array:
    """Whitens what is left of z once the groups' means are taken out."""
    within = np.eye(means.shape[1]) - (means.T * shares) @ means
    variances, axes = resolved_eigh(within, RESOLUTION, scale=1)
    if not len(variances):
        raise FitRefused("X is constant within every group, so there are no directions to find.")
    return axes / np.sqrt(variances)


def _limits(method: Any, counts: Array, rank: int) -> list[Limit]:
    if counts.max() < 2:
        raise FitRefused(
            "y falls in one slice within every group, so no direction can explain it. Use groups "
            "within which y varies, and slice_edges inside its range."
        )
    limits = [Limit(rank, f"X, which varies in {rank} dimensions within groups,")]
    if not method.second_order:
        cause = f"{type(method).__name__} with {counts.sum()} slices in {len(counts)} groups"
        limits.append(Limit(int((counts - 1).sum()), cause, "use more slices, or use SAVE"))
    return limits


def _within(moments: Moments, part: slice, mean: Array) -> Moments:
    """One group's moments about its own mean. Its covariance needs the slices' second moments."""
    shares, first, second = moments.shares[part], moments.first[part], moments.second[part]
    second = np.concatenate([second.sum(axis=0, keepdims=True), second])
    totals, first = np.append(shares.sum(), shares), np.vstack([first.sum(axis=0), first])
    return Moments.of(Sums(mean, totals, first, second, moments.gram).about(-mean))

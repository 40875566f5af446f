"""`Sums` of sparse rows, whose cost follows the cells that are not zero."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from sdrscale.arrays import Array
from sdrscale.engine import Block, Blocks
from sdrscale.numerics.sums import Sums, Terms


def shifted(X: Any, origin: Array) -> Any:
    """X - origin, which stays sparse if the origin is zero for the columns that hold zeros."""
    if not origin.any():
        return X
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])


def sum_sparse(blocks: Blocks, functions: Callable[[Block], Terms], origin: Array) -> Sums:
    """One pass. All blocks share the origin, so their products stay sparse until the end."""

    def of_block(block: Block) -> tuple[Any, ...]:
        terms, v = functions(block), shifted(block.X, origin)
        values = np.empty((block.n_rows, 0)) if terms.values is None else terms.values
        plain = np.column_stack([np.ones(block.n_rows), values])
        weighted = sparse.hstack([sparse.csr_array(plain), _by_slice(terms, block.n_rows)]).T
        weighted = (weighted * block.weights).tocsr()
        n_second = terms.second_order * (values.shape[1] or terms.n_slices)
        second = []
        for function in range(1 + n_second):
            own = weighted[[function]]
            rows = v[own.indices]
            second.append((rows.T * own.data).tocsr() @ rows)
        gram = (values.T * block.weights) @ values
        return weighted.sum(axis=1), weighted @ v, tuple(second), gram

    totals, first, second, gram = blocks.reduce(of_block)
    squares = np.zeros((len(second), len(origin), len(origin)))
    for square, products in zip(squares, second, strict=True):
        products.toarray(out=square)
    return Sums(origin, totals, first.toarray(), squares, gram)


def _by_slice(terms: Terms, n: int) -> Any:
    """The functions that are zero outside one slice, as columns."""
    if terms.codes is None:
        return sparse.csr_array((n, 0))
    within = np.ones((n, 1)) if terms.within is None else terms.within
    width = within.shape[1]
    places = terms.codes[:, None] * width + np.arange(width)
    entries = within.ravel(), places.ravel(), np.arange(n + 1) * width
    return sparse.csr_array(entries, (n, terms.n_slices * width))

"""The simulation models of Dong (2009) and of Zhu and Zeng (2005), with their true directions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdrscale.arrays import Array
from sdrscale.checks import check_choice, check_integer

__all__ = ["Simulation", "make_dong", "make_zhu_zeng"]

#: Each run of this many rows has its own random stream, so the rows never depend on the chunks.
_STREAM_ROWS = 2**12

_DONG_LINKS: dict[int, Callable[[Array, Array, Array], Array]] = {
    1: lambda a, b, e: np.exp(a) + (b + 1.5) ** 2 + e,
    2: lambda a, b, e: 0.4 * a**2 + 3 * np.sin(b / 4) + 0.5 * e,
    3: lambda a, b, e: a / (0.5 + (b + 1.5) ** 2) + 0.1 * e,
    7: lambda a, b, e: 3 * np.sin(a / 4) + 3 * np.sin(b / 4) + e,
    8: lambda a, b, e: a**2 + 3 * np.sin(b / 4) + 0.5 * e,
}
_DONG_LINKS[9] = _DONG_LINKS[3]


class Simulation(NamedTuple):
    """X (n, p), y (n,), and rows (d, p) that span the central subspace."""

    X: Any
    y: Any
    directions: Array


def make_dong(
    model: int = 1,
    n_samples: int = 200,
    n_features: int = 6,
    *,
    random_state: int = 0,
    chunks: int | None = None,
) -> Simulation:
    """One of the twelve two-index models of Dong (2009), chapter 5, on curved predictors.

    X3 and X4 are quadratic in X2 and X1 plus independent noise (eq. 5.1), and the other columns
    are standard normal. Models 1-3 and 7-9 depend on X1 and X2; models 4-6 and 10-12 have the
    same links in X3 and X4. With `chunks`, a number of rows, X and y are lazy Dask arrays that
    hold the same values.

    Examples
    --------
    >>> X, y, directions = make_dong(8, n_samples=500)
    >>> X.shape, directions.shape
    ((500, 6), (2, 6))
    """
    check_choice("model", model, *range(1, 13))
    check_integer("n_features", n_features, 4)
    first = 2 * ((model - 1) // 3 % 2)
    draw = partial(_draw_dong, _DONG_LINKS[model - 3 * first // 2], first)
    X, y = _generate(draw, n_samples, n_features, random_state, chunks)
    return Simulation(X, y, np.eye(n_features)[first : first + 2])


def make_zhu_zeng(
    example: int = 1,
    n_samples: int = 250,
    n_features: int = 5,
    *,
    random_state: int = 0,
    chunks: int | None = None,
) -> Simulation:
    """One of the two examples of Zhu and Zeng (2005). `chunks` is as for `make_dong`.

    1. Y = X1 + (X1 + X3)² + e X4, with standard normal X. The first two of its three directions
       span the central mean subspace.
    2. Y = (X1 + X2) / (3 + (2 + X4 + X5)²) + 0.2 e, with X from 0.4 N(a, I) + 0.6 N(-a, I) and
       a = (-1, 0, 1, 0, -1).
    """
    check_choice("example", example, 1, 2)
    check_integer("n_features", n_features, 5)
    e = np.eye(n_features)
    directions = [e[0], e[0] + e[2], e[3]] if example == 1 else [e[0] + e[1], e[3] + e[4]]
    draw = _draw_changing_spread if example == 1 else _draw_mixture
    X, y = _generate(draw, n_samples, n_features, random_state, chunks)
    return Simulation(X, y, np.array(directions))


def _draw_dong(link: Callable[..., Array], first: int, X: Array, noise: Array) -> Array:
    X[:, 2] = 0.2 * X[:, 0] + 0.2 * (X[:, 1] + 2) ** 2 + 0.2 * X[:, 2]
    X[:, 3] = 0.1 + 0.1 * (X[:, 0] + X[:, 1]) + 0.3 * (X[:, 0] + 1.5) ** 2 + 0.2 * X[:, 3]
    return link(X[:, first], X[:, first + 1], noise[:, 0])


def _draw_changing_spread(X: Array, noise: Array) -> Array:
    return X[:, 0] + (X[:, 0] + X[:, 2]) ** 2 + noise[:, 0] * X[:, 3]


def _draw_mixture(X: Array, noise: Array) -> Array:
    from scipy.special import ndtr

    X[:, :5] += np.where(ndtr(noise[:, 1:]) < 0.4, 1, -1) * np.array([-1, 0, 1, 0, -1])
    return (X[:, 0] + X[:, 1]) / (3 + (2 + X[:, 3] + X[:, 4]) ** 2) + 0.2 * noise[:, 0]


def _rows(draw: Callable[..., Array], p: int, seed: int, start: int, stop: int) -> Array:
    """Rows of X and then y. `draw` shapes standard normal X in place and returns y."""
    offset = start - start % _STREAM_ROWS
    table = np.empty((stop - offset, p + 2))
    for first in range(offset, stop, _STREAM_ROWS):
        stream = np.random.default_rng([seed, first // _STREAM_ROWS])
        stream.standard_normal(out=table[first - offset :][:_STREAM_ROWS])
    table = table[start - offset :]
    table[:, p] = draw(table[:, :p], table[:, p:])
    return table[:, : p + 1]


def _generate(
    draw: Callable[..., Array], n: int, p: int, seed: int, chunks: int | None
) -> tuple[Any, Any]:
    check_integer("n_samples", n, 1)
    check_integer("random_state", seed, 0)
    check_integer("chunks", chunks, 1, None)
    if chunks is None:
        table = _rows(draw, p, seed, 0, n)
        return table[:, :p].copy(), table[:, p].copy()
    import dask.array as da

    def chunk(block_info: Any) -> Array:
        return _rows(draw, p, seed, *block_info[None]["array-location"][0])

    layout = da.core.normalize_chunks((chunks, -1), (n, p + 1))
    table = da.map_blocks(chunk, chunks=layout, meta=np.empty((0, 0)))
    return table[:, :p], table[:, p]

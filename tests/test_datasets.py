import numpy as np
import pytest

from sdrscale.datasets import make_dong, make_zhu_zeng

# Each link of the thesis, with the standard deviation of its noise.
LINKS = [
    (lambda a, b: np.exp(a) + (b + 1.5) ** 2, 1),
    (lambda a, b: 0.4 * a**2 + 3 * np.sin(b / 4), 0.5),
    (lambda a, b: a / (0.5 + (b + 1.5) ** 2), 0.1),
    (lambda a, b: 3 * np.sin(a / 4) + 3 * np.sin(b / 4), 1),
    (lambda a, b: a**2 + 3 * np.sin(b / 4), 0.5),
    (lambda a, b: a / (0.5 + (b + 1.5) ** 2), 0.1),
]


@pytest.mark.parametrize("model", range(1, 13))
def test_dong_models_follow_their_directions(model):
    X, y, directions = make_dong(model, 20_000)
    link, noise = (LINKS[:3] * 2 + LINKS[3:] * 2)[model - 1]
    assert directions.argmax(axis=1).tolist() == (
        [2, 3] if model in (4, 5, 6, 10, 11, 12) else [0, 1]
    )
    assert np.std(y - link(*directions @ X.T)) == pytest.approx(noise, rel=0.03)


def test_curved_columns_have_independent_noise():
    x = make_dong(1, 20_000).X.T
    third = x[2] - 0.2 * x[0] - 0.2 * (x[1] + 2) ** 2
    fourth = x[3] - 0.1 - 0.1 * (x[0] + x[1]) - 0.3 * (x[0] + 1.5) ** 2
    np.testing.assert_allclose(np.cov([third, fourth]), 0.04 * np.eye(2), atol=0.002)


def test_zhu_zeng_examples_follow_their_directions():
    X, y, directions = make_zhu_zeng(1, 20_000)
    a, b, c = directions @ X.T
    assert np.std((y - a - b**2) / c) == pytest.approx(1, rel=0.03)
    X, y, directions = make_zhu_zeng(2, 20_000)
    a, b = directions @ X.T
    assert np.std(y - a / (3 + (2 + b) ** 2)) == pytest.approx(0.2, rel=0.03)
    np.testing.assert_allclose(X.mean(axis=0), [0.2, 0, -0.2, 0, 0.2], atol=0.04)


@pytest.mark.parametrize("make", [make_dong, make_zhu_zeng])
def test_lazy_rows_equal_those_in_memory(make):
    eager, lazy = make(2, 10_000, random_state=5), make(2, 10_000, random_state=5, chunks=3000)
    assert lazy.X.chunks[0] == (3000, 3000, 3000, 1000)
    np.testing.assert_allclose(lazy.X, eager.X)
    np.testing.assert_allclose(lazy.y, eager.y)
    assert not np.allclose(make(2, 10_000).y, eager.y)
    assert make(2, 10**11, chunks=10**8).X.shape[0] == 10**11

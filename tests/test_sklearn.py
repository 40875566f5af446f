"""scikit-learn's own checks, on every estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.variants import ESTIMATORS

EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "Its data have more columns than rows, which is refused without regularization. "
        "The invariance suite tests weights against repeated rows."
    )
    for kind in ("dense", "sparse")
}

FIRST_OF_EACH_CLASS = list({type(each): each for each in reversed(ESTIMATORS)}.values())


@pytest.mark.filterwarnings("ignore:Set aside", "ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(FIRST_OF_EACH_CLASS, expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_passes_check(estimator, check):
    check(estimator)

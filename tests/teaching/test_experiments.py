"""The experiments' form, and the takeaways that no `test_claims_*.py` checks."""

import numpy as np
import pytest

from core import nn
from core.teaching.experiments import EXPERIMENTS
from tests.support.training import compute_error_rates, get_variant_metadata


@pytest.mark.parametrize("title", EXPERIMENTS)
def test_experiment_varies_one_setting_over_three_seeds(title):
    sweep = EXPERIMENTS[title].sweep
    variants = sweep.list_variants()
    dumps = [
        variant.recipe.model_dump(exclude={"seed"})
        | dict(zip(("data", "base"), sweep.get_input_ids(variant, None, None), strict=True))
        for variant in variants
    ]
    assert sum(any(dump[key] != dumps[0][key] for dump in dumps) for key in dumps[0]) == 1
    assert len({variant.recipe.seed for variant in variants}) == 3
    assert sweep.model_validate_json(sweep.model_dump_json()) == sweep  # Pages match by equality.


def test_shuffle_is_fixed_permutation_that_separates_neighbours():
    image = np.arange(784).reshape(28, 28, 1, 1)
    shuffled = nn.Shuffle().forward(image)
    assert sorted(shuffled.flat) == list(range(784))
    assert np.mean(np.abs(np.diff(shuffled.ravel())) == 1) < 0.01
    assert shuffled.ravel()[:4].tolist() == [693, 85, 647, 392]  # Saved models rely on this order.


@pytest.mark.slow
def test_extreme_learning_rates_increase_error():
    low, good, high = (
        compute_error_rates("Rate too low and too high", learning_rate)
        for learning_rate in (0.0003, 0.3, 10)
    )
    assert all(good < 0.06) and all(low > 0.4) and all(high > 0.8) and all(low < high)


@pytest.mark.slow
def test_relu_converges_faster_than_sigmoid():
    title = "Sigmoid against ReLU"
    assert all(compute_error_rates(title, "sigmoid") > compute_error_rates(title, "relu") + 0.03)


@pytest.mark.slow
def test_dropout_reduces_error_less_than_augmentation():
    title = "Overfitting and dropout"
    assert all(
        metadata.curve[-1].train.accuracy == 1 for metadata in get_variant_metadata(title, 0)
    )
    assert all(compute_error_rates(title, 0.5) < compute_error_rates(title, 0) - 0.005)
    assert all(
        compute_error_rates(title, 0.5) > compute_error_rates("Overfitting and augmentation", "on")
    )

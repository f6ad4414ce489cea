import jax
import numpy as np
import pytest
from scipy import stats

from lenet_jax.training.order import shuffled


def order(count, seed=0, epoch=0):
    return shuffled(np.uint32(seed), epoch, np.arange(count, dtype=np.uint32), count)


@pytest.mark.parametrize("count", [1, 2, 3, 64, 1000, 55_001])
def test_the_shuffle_is_a_permutation(count):
    np.testing.assert_array_equal(np.sort(order(count, seed=2**32 - 1)), np.arange(count))


def test_batches_of_data_sorted_by_class_are_as_mixed_as_random_ones():
    labels = order(12_800).reshape(200, 64) // 1280
    counts = np.array([np.bincount(batch, minlength=10) for batch in labels])

    assert 0.001 < stats.chi2_contingency(counts).pvalue < 0.999


def test_orders_are_unrelated_across_seeds_epochs_and_neighbours():
    first = order(10_000)
    orders = [np.arange(10_000), first, np.roll(first, 1), order(10_000, seed=1), order(10_000, epoch=1)]

    assert abs(np.corrcoef(orders) - np.eye(5)).max() < 0.04


def test_all_orders_of_a_tiny_set_are_equally_likely():
    orders = shuffled(np.uint32(0), np.arange(4800)[:, None], np.arange(4, dtype=np.uint32), 4)

    _, counts = np.unique(orders, axis=0, return_counts=True)

    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("count", [777, 2_000_000_000])
def test_numpy_and_jax_give_the_same_order(count):
    positions = np.arange(1000, dtype=np.uint32)

    found = jax.jit(lambda seed, epoch: shuffled(seed, epoch, positions, count, jax.lax.fori_loop))(np.uint32(5), 3)

    np.testing.assert_array_equal(found, shuffled(np.uint32(5), 3, positions, count))

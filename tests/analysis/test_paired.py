import numpy as np
import pytest
from scipy import stats

from lsc_eval.analysis import paired
from lsc_eval.analysis.paired import Paired, holm, outcomes
from lsc_eval.analysis.paired_tests import held_out_gain
from lsc_eval.analysis.ranking import rank


def outcome(differences, clusters=None, reach=None):
    differences = np.asarray(differences, float)
    clusters = np.arange(len(differences)) if clusters is None else clusters
    return outcomes([Paired(differences, clusters, reach)])[0]


def scipy_p(sums):
    return stats.permutation_test((sums,), np.sum, permutation_type="samples").pvalue


def test_tests_and_holm_by_hand():
    assert outcome([1] * 8 + [-1, 0]).p == pytest.approx(20 / 512)
    assert outcome([1, 2, 3, 4]).p == 2 / 16
    assert outcome(np.ones(8), np.arange(8) // 4).p == 0.5
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize(("won", "lost"), [(1, 0), (0, 7), (5, 5), (5, 6), (4800, 5200)])
def test_right_or_wrong_questions_get_the_exact_test(won, lost):
    found = outcome(np.repeat([1, -1, 0], [won, lost, 3]))
    assert found.p == pytest.approx(stats.binomtest(won, won + lost).pvalue)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_interval_ends_where_scipys_test_starts_to_reject(grouped):
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(11), rng.integers(1, 5, 11) if grouped else 1)
    differences = rng.normal(0.1, 0.2, len(clusters))
    found = outcome(differences, clusters)
    assert found.p == pytest.approx(scipy_p(np.bincount(clusters, differences)))
    for end, outward in ((found.low, -1e-6), (found.high, 1e-6)):
        inside, outside = (
            np.bincount(clusters, differences - end - s) for s in (-outward, outward)
        )
        assert scipy_p(outside) < 0.05 <= scipy_p(inside)


def test_many_questions_get_the_limit_of_the_same_test(monkeypatch):
    rng = np.random.default_rng(0)
    differences, clusters = rng.normal(0.015, 0.2, 900), np.sort(rng.integers(300, size=900))
    alone, theirs = outcome(differences), stats.ttest_1samp(differences, 0)
    assert alone.p == pytest.approx(theirs.pvalue, rel=0.02)
    assert (alone.low, alone.high) == pytest.approx(tuple(theirs.confidence_interval()), abs=1e-4)
    limit = outcome(differences, clusters)
    monkeypatch.setattr(paired, "MANY", 900)
    drawn = outcome(differences, clusters)
    assert (limit.low, limit.high) == pytest.approx((drawn.low, drawn.high), abs=5e-4)
    assert limit.p == pytest.approx(drawn.p, abs=0.01)


@pytest.mark.parametrize("count", [9, 25, 120, 900])
def test_intervals_and_corrected_tests_always_agree(count):
    rng, seen = np.random.default_rng(count), set()
    for trial in range(20):
        shifts = rng.uniform(0, 4, (rng.integers(1, 5), 1)) / count**0.5
        noisy = (rng.normal(shifts, 1, (len(shifts), count)) / 4).clip(-1, 1)
        family = [Paired(own, np.arange(count)) for own in (noisy * 2).round(trial % 3) / 2]
        for found in outcomes(family):
            assert found.real == (found.low is not None and not found.low <= 0 <= found.high)
            seen.add(found.real)
    assert seen == {False, True}


def test_the_order_of_the_questions_has_no_say():
    differences = np.random.default_rng(0).choice([0, 0.25, 0.5, -0.75], 60)
    assert outcome(differences) == outcome(differences[::-1])


def test_five_questions_that_differ_are_too_few_and_six_may_do():
    five, six = (outcome([1] * won + [0] * 50) for won in (5, 6))
    assert (five.too_few, five.real, five.low) == (True, False, None)
    assert (six.too_few, six.real, six.low > 0) == (False, True, True)


@pytest.mark.parametrize(("share", "count"), [(0.9, 10), (0.9, 40), (0.99, 400)])
def test_a_blind_pick_among_mostly_right_samples_is_seldom_believed(share, count):
    """Flipping signs alone believes it in 35%, 8% and 9% of these runs."""
    reach, believed = (np.full(count, share), np.full(count, 1 - share)), 0
    for wrong in range(min(count, 15)):
        found = outcome((np.arange(count) >= wrong) - share, reach=reach)
        believed += found.real * stats.binom.pmf(wrong, count, 1 - share)
    assert believed <= 0.05


def test_the_interval_holds_a_skewed_gain():
    rng, population = np.random.default_rng(0), np.repeat([0, 0.1, 0.4, -0.3], [40, 30, 22, 8])
    found = [outcome(drawn) for drawn in rng.choice(population, (200, 30))]
    assert np.mean([one.low <= population.mean() <= one.high for one in found]) >= 0.92


@pytest.mark.parametrize(("gap", "selectors", "low", "high"), [(0, 3, 0, 0.05), (0.05, 2, 0.5, 1)])
def test_how_often_a_winner_is_named(gap, selectors, low, high):
    """Selectors that agree on 60% of 1,000 questions, and differ by chance on the rest."""
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        chances = np.array([0.5 + gap / 0.4, *[0.5] * (selectors - 1)])[:, None]
        scores = np.where(
            rng.random(1000) < 0.6, rng.random(1000) < 0.7, rng.random((selectors, 1000)) < chances
        )
        found.append(not rank(dict(enumerate(scores * 1.0)), np.arange(1000), 1000).rivals)
    assert low <= np.mean(found) <= high


def test_the_winner_of_useless_selectors_is_not_believed():
    rng, clusters, found = np.random.default_rng(0), np.arange(250), []
    for _ in range(20):
        gains = rng.choice([-0.5, 0.5], (250, 15))
        best = max(outcomes([Paired(own, clusters) for own in gains.T]), key=lambda e: e.value)
        found.append((best.value, best.real, held_out_gain(gains, clusters)))
    seen, believed, held_out = np.mean(found, 0)
    assert seen > 0.045 and believed <= 0.1 and abs(held_out) < 0.02


def test_as_many_questions_as_it_asks_for_decide_about_four_times_in_five():
    rng, population = np.random.default_rng(0), np.repeat([1.0, -1.0, 0.0], [20, 8, 72])
    count = Paired(population, np.arange(100)).rows_needed(population.mean(), 1)
    drawn = rng.choice(population, (200, count))
    assert 0.7 < np.mean([Paired(own, np.arange(count)).p() < 0.05 for own in drawn]) < 0.9

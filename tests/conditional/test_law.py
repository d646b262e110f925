import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

import meanmap as mm
from bench.experiments.simulators import distances, true_posterior, two_moons


def coverage(c, x, y):
    low, high = c.quantile([0.05, 0.95], x).T
    return (low <= y) & (y <= high)


def sampling_error(*sizes):
    """3.3 standard errors of a share of 0.9."""
    return 3.3 * np.sqrt(sum(0.09 / size for size in sizes))


class TestQuantiles:
    def test_a_spread_that_follows_another_column_than_the_mean(self, rng):
        x = rng.uniform(-1, 1, (6000, 6))
        spreads = np.exp(x[:, 1])
        y = 5 * x[:, 0] + spreads * rng.normal(size=6000)
        covered = coverage(
            mm.conditional_embedding(x[:2000], y[:2000], rng=rng), x[2000:], y[2000:]
        )
        assert abs(covered.mean() - 0.9) < sampling_error(2000, 4000)
        thirds = np.array_split(covered[np.argsort(spreads[2000:])], 3)
        assert_allclose([third.mean() for third in thirds], 0.9, atol=sampling_error(666, 1333))

    @pytest.mark.parametrize("kind", ["tied", "equidistant", "rating"])
    def test_rows_are_not_sorted_by_their_own_targets(self, kind, rng):
        x = rng.normal(size=(3500, 300 if kind == "equidistant" else 1))
        x = x.round() if kind == "tied" else x
        y = x[:, 0] * (kind != "equidistant") + rng.normal(size=3500)
        y = y.round() if kind == "rating" else y
        covered = coverage(mm.conditional_embedding(x[:500], y[:500], rng=rng), x[500:], y[500:])
        assert abs(covered.mean() - 0.9) < sampling_error(500, 3000)

    def test_without_a_ridge(self, rng):
        x = rng.normal(size=(2400, 3))
        y = x[:, 0] + rng.normal(0, 0.3, 2400)
        c = mm.conditional_embedding(x[:400], y[:400], ridge=0, rng=rng)
        assert abs(coverage(c, x[400:], y[400:]).mean() - 0.9) < sampling_error(400, 2000)

    def test_shapes_order_and_ends(self, rng):
        x, y = rng.normal(size=(2, 200))
        c = mm.conditional_embedding(x, x + y, rng=rng)
        assert c.quantile(0.5, x).shape == (200,)
        assert c.quantile([[0.1], [0.9]], x).shape == (200, 2, 1)
        quantiles = c.quantile(np.linspace(0, 1, 201), x)
        assert np.diff(quantiles).min() >= 0
        assert (x + y).min() <= quantiles.min() <= quantiles.max() <= (x + y).max()
        assert_allclose(c.quantile(0.3, x[:1]), quantiles[:1, 60])

    def test_a_kernel_and_ridge_of_ones_own_invert_the_distribution_function(self):
        c = mm.conditional_embedding([0] * 4 + [1] * 4, range(8), kernel=mm.Delta(), ridge=1e-12)
        assert c.quantile([0.2, 0.6], [0, 1]).tolist() == [[0, 2], [4, 6]]


class TestDraws:
    def test_follow_a_known_law_and_are_new(self, rng):
        x = rng.uniform(0, 2, 3000)
        y = 3 * x + (0.5 + x) * rng.exponential(size=3000)
        c = mm.conditional_embedding(x, y, rng=rng)
        draws = c.sample(4000, [0.5, 1.5], rng=1)
        assert draws.shape == (2, 4000)
        assert_array_equal(c.sample(4000, [0.5, 1.5], rng=1), draws)
        for at, own in zip([0.5, 1.5], draws, strict=True):
            # As from some 400 rows near the query.
            assert stats.kstest(own, stats.expon(3 * at, 0.5 + at).cdf).statistic < 1.95 / 20
            assert len(np.setdiff1d(own, y)) > 3900

    def test_bounds_whole_numbers_atoms_and_labels(self, rng):
        x = rng.uniform(0, 1, 2000)
        wet = rng.random(2000) < x
        y = pd.DataFrame(
            {
                "share": rng.beta(0.5 + 3 * x, 1),
                "count": rng.poisson(20 * x),
                "rain": wet * rng.exponential(size=2000),
                "sky": np.where(wet, "grey", "blue"),
            }
        )
        draws = mm.conditional_embedding(x, y, rng=rng).sample(3000, [0.2, 0.8], rng)
        (share, count, rain), sky = np.moveaxis(draws[..., :3].astype(float), 2, 0), draws[..., 3]
        assert y.share.min() <= share.min() <= share.max() <= y.share.max()
        assert_array_equal(count, np.abs(count.round()))
        assert_allclose(count.mean(axis=1), [4, 16], atol=3.3 * 4 / 10)  # 100 rows near a query
        assert_allclose(np.mean(sky == "grey", axis=1), [0.2, 0.8], atol=3.3 * 0.4 / 10)
        assert np.all(rain[sky == "blue"] == 0)
        assert rain.min() == 0

    def test_zeros_stay_zeros(self, rng):
        x, noise = rng.normal(size=(600, 4)), rng.normal(0, 0.3, 600)
        inflated, censored = (
            (rng.random(600) < 0.3) * np.exp(x[:, 0] + noise),
            (x[:, 0] + noise).clip(0),
        )
        for y in inflated, censored:
            c = mm.conditional_embedding(x, y, rng=rng)
            assert np.mean(c.sample(50, x, rng) == 0) == pytest.approx(np.mean(y == 0), abs=0.04)
            assert c.quantile(0.5, [-1.5, 0, 0, 0]) == 0

    def test_days_stay_whole(self, rng):
        x = rng.uniform(0, 200, 300)
        days = pd.Series(pd.Timestamp("2024") + pd.to_timedelta(rng.poisson(x), "D"))
        assert not np.any(mm.conditional_embedding(x, days, rng=rng).sample(99, [50], rng) % 86_400)

    def test_columns_keep_their_dependence(self, rng):
        x, a, b = rng.normal(size=(3, 1500))
        y = np.c_[x + a, -x + 0.8 * a + 0.6 * b]
        (draws,) = mm.conditional_embedding(x, y, rng=rng).sample(5000, [1], rng)
        assert_allclose(draws.mean(axis=0), [1, -1], atol=0.2)
        assert_allclose(np.cov(draws.T), [[1, 0.8], [0.8, 1]], atol=0.25)

    def test_labels_alone(self, rng):
        x = rng.uniform(0, 1, 2000)
        c = mm.conditional_embedding(x, np.where(rng.random(2000) < x, "yes", "no"), rng=rng)
        assert_allclose(
            np.mean(c.sample(2000, [0.2, 0.8], rng) == "yes", axis=1), [0.2, 0.8], atol=0.13
        )

    def test_an_embedding_draws_new_values_only_when_asked(self, rng):
        angles = rng.uniform(0, 6.3, 500)
        points = np.c_[np.cos(angles), np.sin(angles)]
        p = mm.embed(points, kernel=mm.Gaussian())
        assert np.isin(p.sample(200, rng=0), points).all()
        new = p.sample(200, rng=0, new=True)
        assert not np.isin(new, points).any()
        assert_allclose(np.hypot(*new.T), 1, atol=0.01)

    def test_too_many_are_refused(self):
        c = mm.conditional_embedding(range(5), range(5))
        with pytest.raises(MemoryError, match="draws for each of 3 rows"):
            c.sample(10**12, [1, 2, 3])


def test_two_moons_beat_the_nearest_simulations(rng, tmp_path):
    parameters = rng.uniform(-1, 1, (2000, 2))
    simulated, observed = two_moons(parameters, rng), two_moons(rng.uniform(-1, 1, (12, 2)), rng)
    c = mm.conditional_embedding(parameters, simulated, rng=rng)
    bayes = c.reverse(mm.embed(parameters, kernel=c.kernel))
    truths = [true_posterior(y, 500, rng) for y in observed]

    def errors(draws):
        return np.mean(list(map(distances, draws, truths)), axis=0)

    bar, _ = errors(parameters[cdist(observed, simulated).argsort(axis=1)[:, :30]])
    for draws in (
        bayes.sample(500, observed, rng),
        [bayes(y).sample(500, rng=rng) for y in observed],
    ):
        energy, far = errors(draws)
        assert energy < bar
        assert far < 0.12

    mm.save([bayes, bayes(observed[0])], tmp_path / "moons.meanmap")
    model, posterior = mm.load(tmp_path / "moons.meanmap")
    for loaded in model(observed[0]), posterior:
        assert_array_equal(loaded.sample(9, rng=0), bayes(observed[0]).sample(9, rng=0))


def test_a_posterior_draws_under_its_own_prior(rng):
    x = rng.normal(size=3000)
    c = mm.conditional_embedding(x, x + rng.normal(0, 0.5, 3000), rng=rng)
    bayes = c.reverse(mm.embed(rng.normal(0.5, 0.5, 3000), kernel=c.kernel))
    for draws in bayes.sample(4000, [1.5], rng), bayes(1.5).sample(4000, rng=rng, new=True):
        assert draws.mean() == pytest.approx(1, abs=0.08)
        assert draws.std() == pytest.approx(0.125**0.5, abs=0.08)


def test_the_regressor_is_the_embedding(rng):
    x = pd.DataFrame({"a": rng.normal(size=200), "k": rng.choice(["u", "v"], 200)})
    y = np.c_[x.a, x.k == "u"] + rng.normal(0, 0.1, (200, 2))
    x.loc[0, "a"] = np.nan
    model = mm.learn.ConditionalRegressor(random_state=0).fit(x, y)
    c = mm.conditional_embedding(x, y, nan_policy="keep", rng=0)
    assert_array_equal(model.predict(x), c.mean(x))
    assert_array_equal(
        model.predict(x, [0.1, 0.5, 0.9])[:, 1], c.quantile([0.1, 0.5, 0.9], x, column=1)
    )
    assert model.sample_y(x, 5).shape == (200, 2, 5)
    weights = np.array(list(c.relevance.values()))
    assert_allclose(model.feature_importances_, weights / weights.sum())

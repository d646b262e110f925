"""A learnt conditional distribution, and what can be asked of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar, cast

import numpy as np

from .. import _checks
from .._embedding import Embedding, distribution
from .._embedding.distribution import Cells
from .._embedding.operators import joint_space
from .._embedding.value import values_of
from .._kernels import Kernel
from .._kernels.learnt import Learnt
from .._lowrank.basis import require_positive_definite
from .._notes import warn
from .._printing import brief, labelled
from .._regression.evidence import says_nothing
from .._regression.metric import Metric
from .._regression.prediction import Regression
from .._regression.smoother import Smoother
from .._regression.support import Ranges, Support
from .._regression.tuning import Ridge
from .._runtime import CHUNK_VALUES, Control, require_memory
from .._samples import Sample, match, read_query
from .._samples.gaps import gap_flags, gappy_columns, with_medians_of
from .._types import Array, Columns, Data, Floats, Seed
from .compressed import Compressed
from .law import QUANTILE_CELLS, Law
from .learning import fit_under, public_kernel, targets_of
from .pooling import pool_of
from .problem import Problem
from .relevance import relevance
from .sharpening import Sharpener, prepare_reversal, sharp_shares

Form = Literal["weighted", "original"]

T = TypeVar("T")

_LAW_QUERIES = 2048
_NEGLIGIBLE_RELEVANCE = 0.1
_Regression = Regression  # the name that released pickles know


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalEmbedding:
    """The distribution of Y given X, as `conditional_embedding` returns it.

    ``c(x0)`` is the `Embedding` of Y given one row. The other questions take many rows, and a mean
    costs O(rank · d) for each. A query far outside the training rows gets a warning, and an answer
    that tends to the marginal distribution.

    Attributes
    ----------
    kernel, kernel_y : Kernel
        Resolved, in the units of the data. A learnt `kernel` serves in any other call, but a test
        warns if it is given the rows that it was learnt from.
    ridge : float
    rank : int or None
        The pivots, or None if the solve is exact.
    held_out_error : float or None
        The leave-one-out squared error as a share of the variance, if anything was tuned. Near 1,
        `x` says nothing about `y`.
    notes : tuple of str
        What was approximated, if it was fitted by `meanmap.dask`.

    Examples
    --------
    >>> weather = ["rain", "rain", "rain", "rain", "dry", "dry", "dry", "dry"]
    >>> ground = ["wet", "wet", "wet", "dry", "wet", "dry", "dry", "dry"]
    >>> c = mm.conditional_embedding(weather, ground, ridge=1e-9)
    >>> prior = mm.embed(["rain", "dry"], kernel=mm.Delta(), weights=[0.2, 0.8])
    >>> round(c.marginal(prior).probabilities()["wet"], 4)
    0.35
    >>> round(c.posterior(prior, "wet").probabilities()["rain"], 4)
    0.4286
    """

    kernel: Kernel
    kernel_y: Kernel
    ridge: float
    rank: int | None
    held_out_error: float | None
    _problem: Problem
    _smoother: Smoother
    _power: int
    #: What was made on first use.
    _kept: dict[Any, Any] = field(default_factory=dict)
    _optimism: float = 1.0
    #: For a `Sharpener`, if they are known already.
    _shares: tuple[float, ...] | None = None

    @classmethod
    def _fit(
        cls,
        problem: Problem,
        metric: Metric | None,
        control: Control,
        kernel_y: Kernel | None = None,
    ) -> ConditionalEmbedding:
        smoother, error, power = fit_under(problem, metric, control)
        return cls(
            public_kernel(problem, smoother.kernel, metric),
            kernel_y or problem.y.kernel,
            smoother.ridge,
            None if smoother.basis is None else smoother.basis.rank,
            error,
            problem,
            smoother,
            power,
            _optimism=metric.optimism if metric else 1.0,
        )

    @property
    def relevance(self) -> dict[Hashable, float]:
        """A weight for each column of x: how far shuffling it moves the conditional embedding.

        The largest is 1, or all are 0 if x says nothing about y. Columns that repeat one another
        share their weight. It is found on first use, from at most 512 rows.

        Examples
        --------
        >>> x = np.random.default_rng(0).normal(size=(300, 3))
        >>> c = mm.conditional_embedding(x, np.sin(x[:, 1]), rng=0)
        >>> {column: round(weight, 1) for column, weight in c.relevance.items()}
        {0: 0.0, 1: 1.0, 2: 0.0}
        """

        def make() -> dict[Hashable, float]:
            regression = None
            if not says_nothing(self.held_out_error, len(self._x)):
                rows, rng = np.arange(len(self._x)), np.random.default_rng(0)
                targets = targets_of(self._problem, self.held_out_error, rows, rng)
                regression = Regression.of(self._smoother, targets)
            with Control("relevance", None) as control:
                return relevance(regression, self._x, control)

        return dict(self._once("relevance", make))

    @property
    def notes(self) -> tuple[str, ...]:
        if (total := self._problem.kept_from) is None:
            return ()
        kept = f"{len(self._x):,} of the {total:,} rows"
        if not isinstance(self._smoother, Compressed):
            return (f"It was fitted on the {kept} that a compressed model kept.",)
        return (
            f"It is compressed onto {self.rank:,} pivots of x, and keeps {kept}. Means and the "
            "leading features of y come from all rows, and anything finer from those kept.",
        )

    def __call__(self, x0: Data) -> Embedding:
        """The embedding of Y given the one row `x0`, in O(n · rank · d) time."""
        return self._at_row(x0, "x0")

    def mean(self, xs: Data, *, columns: Columns = None, progress: bool | None = None) -> Floats:
        """E[Y | X = x] for each row of `xs`, in all columns of `y` or some.

        A 1-D `y` gives a 1-D result.
        """
        means = _predict(self._means(columns), self._read(xs, "xs"), progress)
        return means[:, 0] if self._y.flat else means

    def _means(self, columns: Columns) -> Regression:
        wanted = self._y.find(columns)
        y = self._y if columns is None else self._y.select(wanted)
        distribution.require_numbers(y, "a mean")
        if isinstance(self._smoother, Compressed) and self._smoother.column_means.size:
            return Regression(
                self._smoother,
                self._smoother.column_coefficients[:, list(wanted)],
                self._smoother.column_means[list(wanted)],
            )
        return self._once(("mean", *wanted), lambda: Regression.of(self._smoother, y.dense()))

    def expect(self, f: Callable[[Any], Any], xs: Data, *, progress: bool | None = None) -> Floats:
        """E[f(Y) | X = x] for each row of `xs`. `f` is called once, on all of `y` as an array."""
        queries, values = self._read(xs, "xs"), values_of(f, self._y)
        regression = Regression.of(self._smoother, values.reshape(len(values), -1))
        return _predict(regression, queries, progress).reshape(len(queries), *values.shape[1:])

    def quantile(
        self, q: Any, xs: Data, *, column: int | str | None = None, progress: bool | None = None
    ) -> Floats:
        """Quantiles of one column of Y: a row for each row of `xs`, with a value for each `q`.

        They are the mean, plus a spread times the held-out residuals of like rows; or those rows'
        own values, where that predicts better. The first call fits the spread, and calibrates the
        levels on held-out rows. Quantiles never cross, and stay within the range of `y`. A query
        costs O(n d), for n up to 10,000.

        With a `kernel` and a `ridge` of your own, they invert the regression of the distribution
        function instead.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(1, 3, 5000)
        >>> c = mm.conditional_embedding(x, x * rng.uniform(-1, 1, 5000), rng=rng)
        >>> c.quantile([0.25, 0.75], [2]).round()
        array([[-1.,  1.]])
        """
        levels = distribution.check_levels(q)
        return self._quantiles(levels, self._read(xs, "xs"), column, progress)

    def _quantiles(
        self, levels: Floats, queries: Sample, column: int | str | None, progress: bool | None
    ) -> Floats:
        if not self._problem.calibrates:
            return self._regressed_quantiles(levels, queries, column, progress)
        law = self._law((distribution.ordered_column(self._y, column),), progress)
        with Control("quantile", progress) as control:
            chunks = control.each(list(queries.chunks(_LAW_QUERIES)))
            return np.concatenate([law.quantiles(levels, queries.take(rows)) for rows, _ in chunks])

    def _regressed_quantiles(
        self, levels: Floats, queries: Sample, column: int | str | None, progress: bool | None
    ) -> Floats:
        def make() -> tuple[Floats, Regression]:
            cells = Cells.ordered(self._y, column, QUANTILE_CELLS)
            smoother = self._smoother
            if self.held_out_error is not None:
                with Control("quantile", progress) as control:
                    smoother = self._problem.for_quantiles(cells.of_row, control)
            return cells.values, Regression.of_cells(smoother, cells, cumulative=True)

        values, regression = self._once(("quantile", column), make)

        def invert(signed: Floats) -> Floats:
            return distribution.quantiles(distribution.nearest_cumulative(signed), values, levels)

        return _predict(regression, queries, progress, invert)

    def sample(self, n: int, xs: Data, rng: Seed = None, *, progress: bool | None = None) -> Array:
        """`n` new values of Y for each row of `xs`, from the law that `quantile` describes.

        All columns are drawn together. Numbers stay within the range of the training values, and
        are whole if those are. Labels and text are those of training rows.

        Returns
        -------
        ndarray of shape (len(xs), n) or (len(xs), n, columns)
            The first for a 1-D `y`, or a lone column of labels.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(1, 9, 2000)
        >>> c = mm.conditional_embedding(x, rng.poisson(x), rng=rng)
        >>> draws = c.sample(1000, [2, 7], rng=rng)
        >>> draws.shape, draws.dtype.kind, draws.mean(axis=1).round()
        ((2, 1000), 'i', array([2., 7.]))
        """
        n, queries, rng = _checks.count(n, "n"), self._read(xs, "xs"), np.random.default_rng(rng)
        size = 16 * (len(queries) + 8) * n * self._y.width
        require_memory(size, f"{n:,} draws for each of {len(queries):,} rows", "ask for fewer")
        law, parts = self._law(tuple(range(self._y.width)), progress), []
        with Control("sample", progress) as control:
            for rows, _ in control.each(list(queries.chunks(min(_LAW_QUERIES, CHUNK_VALUES // n)))):
                draws = law.draw(n, queries.take(rows), rng)
                parts.append(draws.dense() if draws.sparse else draws.as_given())
        return np.concatenate(parts).reshape(len(queries), n, *parts[0].shape[1:])

    def _law(self, columns: tuple[int, ...], progress: bool | None) -> Law:
        def make() -> Law:
            problem, rng = self._problem, np.random.default_rng(self._problem.seed)
            with Control("calibration", progress) as control:
                parts = problem, self._smoother, columns, self._means, self._optimism, rng
                pool = pool_of(*parts, control.part(0, 2, 3))
                return Law.of(pool, self.kernel_y, rng, control.part(2, 1, 3))

        return self._once(("law", *columns), make)

    def classes(self, *, column: int | str | None = None) -> Array:
        """The distinct values of one column of Y, in the order that `probabilities` uses."""
        return Cells.classes(self._y, column).values

    def probabilities(
        self, xs: Data, *, column: int | str | None = None, progress: bool | None = None
    ) -> Floats:
        """The probability of each of the `classes`, in a row for each row of `xs`.

        Examples
        --------
        >>> c = mm.conditional_embedding([1, 1, 2, 2], list("abbb"), kernel=mm.Delta(), ridge=0)
        >>> c.probabilities([1, 2]).round(6)
        array([[0.5, 0.5],
               [0. , 1. ]])
        """
        regression = self._once(
            ("classes", column),
            lambda: Regression.of_cells(
                self._smoother, Cells.classes(self._y, column), cumulative=False
            ),
        )
        return _predict(regression, self._read(xs, "xs"), progress, distribution.onto_simplex)

    def outside(self, xs: Data) -> Array:
        """Whether each row is far from every training row, or has a label that was never seen.

        Far is about 2.4 times the median distance, or the bandwidth of a kernel that you gave.
        Under a learnt metric, so is a number beyond its column's range by that range's length.
        """
        return self._outside(self._query(xs, "xs"))

    def marginal(self, prior: Embedding) -> Embedding:
        """The sum rule: the embedding of Y when X follows `prior`, in O((n + m) · rank · d) time.

        The rules use only the m points of a prior and their weights, so its kernel is free.
        """
        points = self._points_of(prior)
        # Only the columns that y depends on count here, so weights on them beat the plain kernel.
        smoother = self._smoother if self._weighs_columns else self._prior_smoother()
        return Embedding(self._y, _completed(smoother, points, prior.weights), self.kernel_y)

    def joint(self, prior: Embedding) -> Embedding:
        """The product rule: the embedding of (X, Y) when X follows `prior`.

        Its rows are those of `x` and `y` side by side, under the product of their kernels.
        """
        rows, kernel = joint_space(self.kernel, self._x, self.kernel_y, self._y)
        points = self._points_of(prior)
        return Embedding(rows, _completed(self._prior_smoother(), points, prior.weights), kernel)

    def posterior(
        self, prior: Embedding, y0: Data, *, form: Form = "weighted", ridge: Ridge | None = None
    ) -> Embedding:
        """Bayes' rule: the embedding of X given the one row `y0`, when X follows `prior`.

        It is ``reverse(prior)(y0)``, and can be the next prior. For many observations under one
        prior, call `reverse` once.
        """
        return self.reverse(prior, form=form, ridge=ridge)._at_row(y0, "y0")

    def reverse(
        self, prior: Embedding, *, form: Form = "weighted", ridge: Ridge | None = None
    ) -> ConditionalEmbedding:
        """Bayes' rule for every observation: the distribution of X given Y, when X follows `prior`.

        The product rule gives the training pairs weights β, under which X is regressed on Y. It
        costs one more fit, exact or low-rank as this one is.

        Parameters
        ----------
        prior : Embedding
        form : {"weighted", "original"}
            ``"weighted"`` keeps β from being negative and inverts C + λ (Xu et al., 2022). It is
            the safer when applied again and again. ``"original"`` keeps its signs and applies (C² +
            λ²)⁻¹ C (Fukumizu et al., 2013).
        ridge : float or "auto", optional
            λ. By default it is tuned if this model's was, and is otherwise the same.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.normal(size=2000)
        >>> c = mm.conditional_embedding(x, x + rng.normal(0, 0.5, 2000), rng=rng)
        >>> prior = mm.embed(rng.normal(1, 0.5, 2000), kernel=c.kernel)
        >>> c.reverse(prior).mean([0, 1]).round(1)
        array([0.5, 1. ])
        """
        _checks.one_of(form, "form", ("weighted", "original"))
        points, smoother = self._points_of(prior), self._prior_smoother()
        masses = prior._normalised("Bayes' rule")
        if form == "original":
            weights = _completed(smoother, points, masses)
        elif self._problem.ridge == "auto" and not self._problem.squared:
            weights = smoother.positive_weights(points, masses)
        else:
            weights = np.maximum(_completed(smoother, points, masses), 0)
        if not weights.sum() > 0:
            raise ValueError("the prior lies outside the data: it gives no training row any weight")
        require_positive_definite(self.kernel_y)
        problem = self._problem.reversed(weights / weights.mean(), ridge, form == "original")
        with Control("Bayes' rule", None) as control:
            metric, shares = self._once(
                ("reverse", problem.ridge), lambda: prepare_reversal(problem, control.part(0, 3, 4))
            )
            model = self._fit(problem, metric, control.part(3, 1, 4), self.kernel)
        return replace(model, _shares=shares)

    @property
    def _x(self) -> Sample:
        return self._problem.x.rows

    @property
    def _y(self) -> Sample:
        return self._problem.y.rows

    @property
    def _weighs_columns(self) -> bool:
        learnt = self.kernel if self._problem.learns_metric else None
        return isinstance(learnt, Learnt) and learnt.kernel != learnt.plain

    @cached_property
    def _support(self) -> Support:
        return self._problem.x.support()

    def _outside(self, queries: Sample) -> Array:
        far = self._support.outside(queries)
        if self._problem.learns_metric:
            ranges = self._once("ranges", lambda: Ranges.of(self._x, self.kernel))
            far |= ranges.outside(match([self._x, queries])[1])
        return far

    def _once(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return cast("T", self._kept[key])

    def _query(self, data: Data, name: str) -> Sample:
        family = self._problem.x.family
        reads = family._reads if isinstance(family, Kernel) and not gap_flags(self._x) else None
        rows = read_query(data, name, self._x, reads, keep=self._problem.keeps_gaps)
        if not (self._problem.keeps_gaps and (gappy := gappy_columns([rows], None))):
            return rows
        titles = [self._x.title(j) for j in gappy]
        if relevant := [t for t in titles if self.relevance.get(t, 0) > _NEGLIGIBLE_RELEVANCE]:
            warn(
                f"{name} has gaps in column {relevant[0]!r}, which had none in training. They were "
                "read as its median, so the answers for those rows are too sure."
            )
        return with_medians_of(self._x, rows, gappy)

    def _read(self, data: Data, name: str) -> Sample:
        queries = self._query(data, name)
        if (far := self._outside(queries)).any():
            if len(far) > 1:
                name += f", in {far.sum()} of its rows (the first is {far.argmax()}),"
            warn(f"{name} lies far outside the training data, which say little about it")
        return queries

    def _at_row(self, data: Data, name: str) -> Embedding:
        if (rows := len(match([self._x, self._query(data, name)])[1])) != 1:
            raise ValueError(f"{name} must be one row of {self._x.width} columns, not {rows} rows")
        query = self._read(data, name)
        weights, sharpener = _completed(self._smoother, query, np.ones(1)), self._sharpener
        sharp = sharpener(query, weights) if sharpener else None
        return Embedding(self._y, weights, self.kernel_y, _sharp=sharp)

    @cached_property
    def _sharpener(self) -> Sharpener | None:
        shares = self._shares
        if shares is None and self._problem.learns_metric:
            shares = sharp_shares(self._problem, self._smoother)
        return Sharpener.of(self._problem, self._smoother, shares) if shares else None

    def _points_of(self, prior: Embedding) -> Sample:
        if not isinstance(prior, Embedding):
            raise TypeError(
                "prior must be an Embedding, such as embed(draws, kernel=c.kernel), not "
                f"{type(prior).__name__}"
            )
        points = replace(prior._sample, name="the prior")
        points = self._query(points, points.name) if self._problem.keeps_gaps else points
        sizes = np.abs(prior.weights)
        far = sizes[self._outside(points)].sum() / (sizes.sum() or 1)
        if far > 0.5:
            raise ValueError(
                f"the prior lies outside the data: {far:.0%} of its weight is far from every "
                "training row"
            )
        if far > 0.05:
            warn(f"{far:.0%} of the prior's weight lies far outside the training data")
        return points

    def _prior_smoother(self) -> Smoother:
        """The one that carries a prior onto the training rows."""
        if self.held_out_error is not None and (
            self._problem.ridge == "auto" or self._power > 0 or self._weighs_columns
        ):
            return self._once("priors", lambda: self._problem.for_priors(self._power))
        return self._smoother

    def __repr__(self) -> str:
        error = "" if self.held_out_error is None else f", held_out_error={self.held_out_error:.3g}"
        heading = (
            f"ConditionalEmbedding(rows={self._problem.kept_from or len(self._x)}, "
            f"kernel={brief(self.kernel)}, kernel_y={brief(self.kernel_y)}, "
            f"ridge={self.ridge:.3g}, rank={self.rank}{error})"
        )
        return "\n".join([heading, *labelled(("note", note) for note in self.notes)])


def _predict(
    regression: Regression,
    queries: Sample,
    progress: bool | None,
    finish: Callable[[Floats], Floats] = np.asarray,
) -> Floats:
    with Control("prediction", progress) as control:
        return regression(queries, control, finish)


def _completed(smoother: Smoother, points: Sample, masses: Floats) -> Floats:
    """The smoother's weights, with their shortfall from the total spread over the marginal."""
    weights = smoother.weights(points, masses)
    _checks.no_overflow(weights, smoother.kernel)
    return weights + float(masses.sum() - weights.sum()) * smoother.masses

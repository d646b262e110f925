"""Weighted sums of kernel functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from .. import _checks
from .._kernels import GramMatrix, Kernel, encode
from .._kernels.radial import Gaussian
from .._native import core
from .._runtime import Control
from .._samples import Sample, match, pool, read, read_query
from .._types import Array, Columns, Data, Floats, Seed
from . import distribution
from .distribution import Cells
from .draws import Limits, jittered, numbers_of, with_numbers

_MODE_CANDIDATES = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Embedding:
    """The function f = Σ wᵢ k(xᵢ, ·): a distribution, a difference of two, or any other.

    `embed`, the rules of a `ConditionalEmbedding` and the tests' witnesses all give one.
    Embeddings with one kernel add, subtract and scale, and none of that renormalises.

    Weights can be negative. `mean` and `expect` use them as they are. `quantile`, `probabilities`,
    `sample` and `mode` use the nearest true distribution on the same points; or, given a row of a
    `ConditionalEmbedding`, the rows nearest to it if those predicted held-out rows better.

    Attributes
    ----------
    weights : ndarray
        The wᵢ.
    kernel : Kernel
        The resolved kernel.

    Examples
    --------
    >>> p, q = (mm.embed(x, kernel=mm.Gaussian(1.0)) for x in ([0, 1], [2, 3]))
    >>> round((p - q).norm() ** 2, 6), (0.25 * p + 0.75 * q).mean()
    (1.162376, 2.0)
    """

    __array_ufunc__: ClassVar[None] = None  # so that a NumPy scalar times this is an embedding

    _sample: Sample
    weights: Floats
    kernel: Kernel
    #: Whether it is a plain average of independent rows, for which a confidence radius holds.
    _empirical: bool = False
    #: Probabilities for the points, where better ones are known than those nearest to the weights.
    _sharp: Floats | None = None

    def __post_init__(self) -> None:
        self.weights.flags.writeable = False

    @property
    def points(self) -> Any:
        """The rows xᵢ, as an array. Dates are seconds, and a lone column of labels is 1-D."""
        return self._sample.export()

    def __call__(self, z: Data, *, progress: bool | None = None) -> Floats:
        """Evaluate at each row of `z`, in O(len(z) · len(points) · d) time and linear memory."""
        return self._at(read_query(z, "z", self._sample, self.kernel._reads), progress)

    def _at(self, z: Sample, progress: bool | None = None) -> Floats:
        if (centred := self._centred()) is not self:
            # They differ by a constant, and at the origin a linear term is free of rounding.
            zero = replace(self._sample, values=np.zeros((1, self._sample.width)), origin=None)
            return centred._at(z, progress) + (self._sum_at(zero) - centred._at(zero))
        return self._sum_at(z, progress)

    def _centred(self) -> Embedding:
        """The same under `Kernel._centred`, if the weights cancel and that is another kernel."""
        if not (self.kernel._linear and self._cancels):
            return self
        kernel = self.kernel._centred([self._sample])
        return self if kernel == self.kernel else Embedding(self._sample, self.weights, kernel)

    def _sum_at(self, z: Sample, progress: bool | None = None) -> Floats:
        with Control("embedding", progress) as control:
            matrix = GramMatrix(self.kernel, self._sample, z, double=True)
            values = matrix.multiply(self.weights[:, None], control, transpose=True)[:, 0]
        _checks.no_overflow(values, self.kernel)
        return values

    def inner(self, other: Embedding) -> float:
        """⟨f, g⟩ = Σᵢⱼ wᵢ vⱼ k(xᵢ, yⱼ), in O(m n d) time. With `Energy`, each must sum to zero."""
        require_kernel(other, self.kernel)
        if not (self.kernel.positive_definite or (self._cancels and other._cancels)):
            raise ValueError(
                "with Energy, inner products need weights that sum to zero, as those of p - q do"
            )
        if (centred := self._centred()) is not self and other._cancels:
            return float(np.sum(other.weights * centred._at(other._sample)))
        if other is self:
            with Control("norm", None) as control:
                gram = GramMatrix(self.kernel, self._sample, double=True)
                values = gram.multiply(self.weights[:, None], control)[:, 0]
            _checks.no_overflow(values, self.kernel)
            return float(np.sum(self.weights * values))
        return float(np.sum(other.weights * self._at(other._sample)))

    def norm(self) -> float:
        """√⟨f, f⟩. For the difference of two samples' embeddings it is the biased MMD."""
        return math.sqrt(max(self.inner(self), 0))

    def confidence_radius(self, delta: float = 0.05) -> float:
        """A distance from the true embedding that is exceeded with probability at most `delta`.

        It is 2 √(c / n) + √(2 c log(1/δ) / n) for n independent rows and a kernel with
        k(x, x) ≤ c. With fixed weights, n is 1 / Σw².

        Examples
        --------
        >>> round(mm.embed(range(100), kernel=mm.Gaussian(1.0)).confidence_radius(0.05), 3)
        0.445
        """
        if not 0 < _checks.number(delta, "delta") < 1:
            raise ValueError(f"delta must lie between 0 and 1, not {delta}")
        if not self._empirical:
            raise ValueError(
                "a confidence radius holds only for what embed returns, without shrinkage"
            )
        if math.isinf(self.kernel._bound):
            raise ValueError(
                f"a confidence radius needs a bounded kernel, which {self.kernel!r} is not known "
                "to be"
            )
        scale = math.sqrt(self.kernel._bound * np.sum(self.weights**2))
        return scale * (2 + math.sqrt(-2 * math.log(delta)))

    def __add__(self, other: Embedding) -> Embedding:
        if not isinstance(other, Embedding):
            return NotImplemented
        require_kernel(other, self.kernel)
        if other._sample is self._sample:
            return Embedding(self._sample, self.weights + other.weights, self.kernel)
        rows = pool(match([self._sample, other._sample]))
        return Embedding(rows, np.concatenate([self.weights, other.weights]), self.kernel)

    def __radd__(self, other: int) -> Embedding:
        return self if other == 0 else NotImplemented  # for sum(embeddings)

    def __sub__(self, other: Embedding) -> Embedding:
        return self + -other if isinstance(other, Embedding) else NotImplemented

    def __neg__(self) -> Embedding:
        return self * -1

    def __mul__(self, factor: float) -> Embedding:
        if not isinstance(factor, Real):
            return NotImplemented
        weights = _checks.number(factor, "the factor") * self.weights
        return Embedding(self._sample, weights, self.kernel)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Embedding:
        return self * (1 / divisor)

    def expect(self, f: Callable[[Any], Any]) -> Any:
        """Σ wᵢ f(xᵢ).

        `f` is called once, on the array of all the `points`, and returns a value or a row for each.

        Examples
        --------
        >>> mm.embed([1, 3], kernel=mm.Linear()).expect(np.square)
        5.0
        """
        return plain(np.einsum("i,i...->...", self.weights, values_of(f, self._sample)))

    def mean(self, *, columns: Columns = None) -> Any:
        """Σ wᵢ xᵢ / Σ wᵢ, for all columns or some. Rows given in 1-D have a number for a mean."""
        rows = self._sample if columns is None else self._sample.select(self._sample.find(columns))
        distribution.require_numbers(rows, "a mean")
        mean = rows.values.T @ self._normalised("a mean")
        return float(mean[0]) if rows.flat else mean

    def quantile(self, q: Any, *, column: int | str | None = None) -> Any:
        """The least value of a column whose cumulative probability reaches `q`, in O(n log n).

        Examples
        --------
        >>> mm.embed([4, 1, 2, 3], kernel=mm.Gaussian()).quantile([0.25, 0.6])
        array([1., 3.])
        """
        cells = Cells.ordered(self._sample, column)
        totals = cells.totals(self._masses("a quantile"))
        cumulative = distribution.nearest_cumulative(np.cumsum(totals))
        return plain(distribution.quantiles(cumulative, cells.values, distribution.check_levels(q)))

    def probabilities(self, *, column: int | str | None = None) -> dict[Hashable, float]:
        """The probability of each value of one column, in O(n log n) time.

        Examples
        --------
        >>> mm.embed(["b", "a", "b", "b"], kernel=mm.Delta()).probabilities()
        {'a': 0.25, 'b': 0.75}
        """
        return Cells.classes(self._sample, column).table(self._masses("a probability"))

    def sample(self, size: int, *, rng: Seed = None, new: bool = False) -> Any:
        """Draw `size` of the points at random, with replacement.

        With `new`, each then moves part of the way to or from a near point, so that numbers seldom
        repeat. They stay within the range of the points, and are whole if those are.

        Examples
        --------
        >>> mm.embed([1, 2], kernel=mm.Delta(), weights=[0, 1]).sample(3)
        array([2, 2, 2])
        >>> len(set(mm.embed(np.arange(20) / 3, kernel=mm.Gaussian()).sample(99, new=True)))
        99
        """
        chances, size = self._chances("sampling"), _checks.count(size, "size")
        rng, rows = np.random.default_rng(rng), self._sample
        picks = rng.choice(len(chances), size, p=chances)
        if not new:
            return rows.take(picks).as_given()
        numbers = numbers_of(rows)
        moved = Limits(numbers).impose(jittered(numbers, picks, rng))
        return with_numbers(rows.take(picks), moved).as_given()

    def herd(self, m: int, *, candidates: Data = None, progress: bool | None = None) -> Any:
        """Pick `m` rows, one by one, whose plain average is nearest to this embedding, normalised.

        Its error falls faster than a random sample's. Rows come from `candidates`, or else from the
        points, and may repeat. For c candidates it takes O(c (n + m) d) time.

        Examples
        --------
        >>> mm.embed(range(101), kernel=mm.Gaussian(30.0)).herd(1)
        array([50])
        """
        rows = self._sample
        if candidates is not None:
            rows = match([rows, read(candidates, "candidates", "raise", self.kernel._reads)])[1]
        mean = Embedding(self._sample, self._normalised("herding"), self.kernel)
        target = mean._at(rows, progress)
        (spec,), (tables,), _ = encode([self.kernel], rows)
        with Control("herd", progress) as control:
            picks = core.herd(spec, tables, target, _checks.count(m, "m"), control)
        return rows.take(picks).as_given()

    def mode(self, *, bandwidth: float | Sequence[float] | None = None) -> Any:
        """The most probable of the points, from at most 2,000 candidates.

        For numbers it maximises a Gaussian density estimate, whose `bandwidth` by default follows
        Scott's rule with n = 1 / Σw². For labels, text and `Delta` it maximises the embedding.

        Examples
        --------
        >>> mm.embed([1, 4.9, 5, 5.1, 9], kernel=mm.Gaussian()).mode()
        5.0
        """
        weights = self._chances("a mode")
        rows = self._sample
        if bandwidth is None:
            kernel = distribution.density_kernel(self.kernel, rows, weights)
        else:
            kernel = Gaussian(bandwidth)
        # Systematic resampling, so that every region of any weight has candidates.
        levels = (np.arange(_MODE_CANDIDATES) + 0.5) / _MODE_CANDIDATES
        places = np.searchsorted(np.cumsum(weights), levels)
        candidates = rows.take(np.unique(np.minimum(places, len(rows) - 1)))
        density = Embedding(rows, weights, kernel)._at(candidates)
        best = candidates.take(density.argmax(axis=0, keepdims=True)).as_given()
        return plain(best[0]) if isinstance(best, np.ndarray) else best

    @property
    def _cancels(self) -> bool:
        return bool(abs(self.weights.sum()) <= 1e-9 * np.abs(self.weights).sum())

    def _normalised(self, what: str) -> Floats:
        if self._cancels:
            raise ValueError(f"{what} needs a distribution, but these weights sum to zero")
        return self.weights / float(self.weights.sum())

    def _masses(self, what: str) -> Floats:
        return self._normalised(what) if self._sharp is None else self._sharp

    def _chances(self, what: str) -> Floats:
        return distribution.nearest_weights(self.kernel, self._sample, self._masses(what))

    def __repr__(self) -> str:
        return f"Embedding({len(self._sample):,} points, kernel={self.kernel!r})"


def require_kernel(embedding: Embedding, kernel: Kernel) -> None:
    if not isinstance(embedding, Embedding):
        raise TypeError(
            f"expected an Embedding, such as embed returns, not {type(embedding).__name__}"
        )
    if embedding.kernel != kernel:
        raise ValueError(
            f"the kernels differ: {kernel!r:.200} and {embedding.kernel!r:.200}. A median "
            "bandwidth depends on the sample, so resolve the kernel once and use that for both"
        )


def values_of(f: Callable[[Any], Any], sample: Sample) -> Floats:
    """A user's function at every row. Rows given in one dimension have no column in the result."""
    values = np.asarray(f(sample.export()), np.float64)
    if values.shape[:1] != (len(sample),):
        raise ValueError(
            f"f must return a value for each of the {len(sample)} rows that it is given, not "
            f"shape {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError("f returned NaN or infinity")
    return values[:, 0] if sample.flat and values.shape[1:] == (1,) else values


def plain(value: Array | np.generic) -> Any:
    """A Python scalar in place of NumPy's."""
    scalar = isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0
    return value.item() if scalar else value

"""Learning a conditional distribution from pairs of rows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from .. import _checks
from .._kernels import Kernel, check_kernel, reads_of
from .._kernels.base import Sum
from .._kernels.defaults import Scalable, beside_flags
from .._kernels.dot import Linear
from .._lowrank.basis import require_positive_definite
from .._notes import warn
from .._regression.smoother import Smoother, require_exact_memory
from .._regression.tuning import check_ridge, tuning_rows
from .._regression.variable import Variable
from .._runtime import Control, draw_seed, require_memory
from .._samples import Cluster, Sample, host_of, require_rows, subsample
from .._samples.gaps import with_flags
from .._samples.reading import check_policy, read_side_by_side, screened
from .._types import Data, GapPolicy, Seed
from .compressed import Auxiliaries, Compressed
from .learning import metric_of, solves_exactly
from .model import ConditionalEmbedding
from .problem import Problem


def conditional_embedding(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    kernel_y: Kernel | None = None,
    ridge: float | Literal["auto"] = "auto",
    rank: int | Literal["auto"] | None = "auto",
    rng: Seed = None,
    nan_policy: GapPolicy = "raise",
    progress: bool | None = None,
) -> ConditionalEmbedding:
    """The distribution of Y given X, as the operator C_YX (C_XX + λI)⁻¹.

    At x the training rows get the weights a = (K + nλI)⁻¹ k(x), and share what those leave of 1
    equally. So a conditional mean is kernel ridge regression around the mean of `y`. For a straight
    line, take ``Polynomial(1)``: `Linear` has no intercept, and suits only a centred `x`.

    With no `kernel`, a metric is learnt: a weight for each column, a curve for each skewed one, and
    perhaps a matrix that mixes them. It is kept if it beats one plain bandwidth on held-out rows.
    That, and whatever else is not given, is chosen by the leave-one-out error of predicting `y` and
    its kernel's features, on at most 20,000 rows. The result reports the choices.

    Parameters
    ----------
    x, y : sample
        Paired rows: numbers, categories, text or mixed tables. They are copied, unless one holds
        over 2²⁵ values: leave that one unchanged.
    kernel, kernel_y : Kernel, optional
        For `x` and for `y`. The default for `y` is a Gaussian on standardised columns, `Delta` for
        one column of labels and `Spectrum` for text. A kernel that you give is used as it is.
    ridge : float or "auto"
        λ. scikit-learn's ``alpha`` is nλ.
    rank : int, "auto" or None
        The most pivots: a fit takes O(n · rank · (rank + d)) time, and stores no n × rank array.
        ``"auto"`` takes up to 2,048. None solves exactly, in O(n³) time and O(n²) memory, as
        ``"auto"`` does on up to 5,000 rows if a learnt kernel needs many pivots.
        Tuning above rank 500 uses LAPACK, so it agrees only to rounding across thread counts.
    rng : int or numpy.random.Generator, optional
    nan_policy : {"raise", "omit", "keep"}
        With ``"keep"`` a gap in `x`, or in a query, is a value like any other.
    progress : bool, optional

    Returns
    -------
    ConditionalEmbedding

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, 2000)
    >>> c = mm.conditional_embedding(x, np.sin(x) + rng.normal(0, 0.1, 2000), rng=rng)
    >>> c.mean([1.5, 4.7]).round(1)
    array([ 1., -1.])
    """
    a, b = _read(x, y, kernel, nan_policy)
    if rank is None:
        require_exact_memory(len(a))
    elif rank != "auto":
        rank = min(_checks.count(rank, "rank (a number, 'auto' or None)"), len(a))
        require_memory(8 * rank * (4 * rank + min(len(a), 10 * rank)), f"rank={rank}", "lower it")
    rng = np.random.default_rng(rng)
    problem = Problem(
        _input(a, kernel, rng),
        Variable.of(b, kernel_y, "kernel_y", rng),
        check_ridge(ridge),
        rank,
        draw_seed(rng),
        learns=True,
        keeps_gaps=nan_policy == "keep",
    )
    require_positive_definite(problem.x.kernel)
    if problem.x.kernel == Linear() and not a.sparse:
        _warn_unless_centred(a)
    with Control("conditional_embedding", progress) as control:
        metric = metric_of(problem, control.part(0, 2, 3))
        if isinstance(host_of([a]), Cluster) and solves_exactly(problem, metric):
            problem = replace(problem, x=_gathered(problem.x), y=_gathered(problem.y))
        rest = control.part(2, 1, 3) if metric else control
        model = ConditionalEmbedding._fit(problem, metric, rest)
    if not isinstance(host := host_of([problem.x.rows]), Cluster):
        return model
    with Control("compression", progress) as control:
        return _compressed(model, host, control)


def _read(x: Data, y: Data, kernel: Kernel | None, nan_policy: GapPolicy) -> tuple[Sample, Sample]:
    check_policy(nan_policy, "keep")
    a, b = read_side_by_side("conditioning", {"x": x, "y": y})
    if nan_policy == "keep":
        (b,) = screened([b], "raise", (), "; nan_policy='keep' keeps only the gaps in x")
    a, b = screened([a, b], nan_policy, (reads_of(kernel), None))
    require_rows([a], 2, "conditioning")
    return with_flags(a, reads_of(kernel)) if nan_policy == "keep" else a, b


def _input(x: Sample, kernel: Kernel | None, rng: np.random.Generator) -> Variable:
    """With no kernel, even one of texts alone stays open to a metric."""
    kernel = None if kernel is None else beside_flags(check_kernel(kernel), x)
    variable = Variable.of(x, kernel, "kernel", rng)
    if kernel is None and isinstance(texts := variable.family, Kernel) and texts._counts:
        parts = texts.parts if isinstance(texts, Sum) else (texts,)
        return replace(variable, family=Scalable(None, 1.0, parts))
    return variable


def _gathered(variable: Variable) -> Variable:
    return replace(variable, rows=host_of([variable.rows]).gather([variable.rows]))


def _compressed(
    whole: ConditionalEmbedding, cluster: Cluster, control: Control
) -> ConditionalEmbedding:
    """A model that needs the cluster no more."""
    problem, basis = whole._problem, whole._smoother.basis
    assert basis is not None
    x, y, rng = problem.x.rows, problem.y.rows, np.random.default_rng(problem.seed)
    rows = tuning_rows(len(x), None, rng)
    kept_x, kept_y = x.take(rows), y.take(rows)
    auxiliaries = Auxiliaries.of(whole.kernel_y, kept_y, rng)
    sums = cluster.sum_paired(partial(Auxiliaries.sums, auxiliaries, basis), (x, y), control)

    # A tuned penalty nλ is held fixed as n shrinks.
    ridge = whole.ridge * (len(x) / len(rows) if problem.ridge == "auto" else 1)
    kept = Smoother.low_rank(basis, kept_x, ridge, Control())
    smoother = Compressed.of(whole._smoother, kept, kept_y, auxiliaries, sums)
    problem = replace(
        problem,
        x=replace(problem.x, rows=kept_x),
        y=replace(problem.y, rows=kept_y),
        kept_from=len(x),
    )
    return replace(whole, _problem=problem, _smoother=smoother)


def _warn_unless_centred(x: Sample) -> None:
    rows = subsample([x], 1000, 0).dense()
    if (np.abs(rows.mean(axis=0)) > (0.1 + 4 / len(rows) ** 0.5) * rows.std(axis=0)).any():
        warn(
            "Linear() has no intercept, so the fit must pass through the mean of y at x = 0: "
            "centre x, or use Polynomial(1)"
        )

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from meanmap._kernels.encoding import Spec, Tables
from meanmap._runtime import Control
from meanmap._types import Floats, Integers

_Variable: TypeAlias = tuple[Tables, Floats | None, Tables, bool]
_Splits: TypeAlias = tuple[Sequence[tuple[int, int]], Integers | None]
_Shuffles: TypeAlias = tuple[Integers, Integers, Integers]
_Units: TypeAlias = tuple[Floats, Floats, Floats, Floats]
_Counts: TypeAlias = tuple[Floats, Integers, Integers, int]
_Resampled: TypeAlias = tuple[Floats, Floats, bool]
_Target: TypeAlias = tuple[Floats, Floats | None, Integers]
_Charts: TypeAlias = tuple[Integers, Integers, Floats, Floats]
_Scoring: TypeAlias = tuple[Floats, float, Floats, Floats, Floats, Integers, Floats]

TIE_ROUNDING: float
TIE_RANGE: float
CONSTANT_ROWS: int
ROUNDED_STEPS: int
MOST_STRATA: int
TREND_CLIP: float

def default_threads() -> int: ...
def build_info() -> dict[str, str]: ...
def prepare(kernel: Spec, columns: int, /) -> object: ...
def all_finite(values: Any, control: Control, /) -> bool: ...
def gram(
    kernel: Spec, x: Tables, y: Tables | None, out: NDArray[Any], control: Control, /
) -> None: ...
def gram_product(
    kernel: Spec,
    x: Tables,
    y: Tables | None,
    v: Floats,
    width: int,
    out: Floats,
    single: bool,
    control: Control,
    /,
) -> None: ...
def positive_quantiles(
    kernel: Spec, x: Tables, roots: bool, levels: Sequence[float], control: Control, /
) -> list[float]: ...
def mmd2(
    kernel: Spec,
    x: Tables,
    y: Tables,
    estimator: int,
    x_weights: Floats | None,
    y_weights: Floats | None,
    blocks: int,
    single: bool,
    control: Control,
    /,
) -> float: ...
def mmd2_gradient(
    kernel: Spec,
    x: _Variable,
    y: _Variable,
    estimator: int,
    x_weights: Floats | None,
    y_weights: Floats | None,
    blocks: int,
    single: bool,
    control: Control,
    /,
) -> float: ...
def mmd2_variance_gradient(
    kernel: Spec, x: _Variable, y: _Variable, single: bool, control: Control, /
) -> float: ...
def bilinear_gradient(
    kernel: Spec,
    a: _Variable,
    b: _Variable | None,
    forms: Sequence[tuple[Floats, Floats, Floats | None, Floats | None]],
    single: bool,
    control: Control,
    /,
) -> None: ...
def hsic_gradient(
    x_kernel: Spec,
    y_kernel: Spec,
    both: Tables,
    estimator: int,
    single: bool,
    gradients: Sequence[Floats | None],
    control: Control,
    /,
) -> float: ...
def mmd2_estimate(
    kernel: Spec, x: Tables, y: Tables, single: bool, control: Control, /
) -> tuple[float, float]: ...
def mmd2_terms(
    kernel: Spec, x: Tables, y: Tables, single: bool, control: Control, /
) -> tuple[float, list[float], Floats]: ...
def mmd2_permutations(
    kernels: Sequence[Spec],
    pooled: Tables,
    splits: _Splits,
    count: int,
    seed: int,
    control: Control,
    /,
) -> _Resampled: ...
def mass_of(rows: int, weights: Floats | None, /) -> tuple[int, float, float]: ...
def mmd2_share(
    kernel: Spec,
    blocks: Sequence[tuple[Tables, bool, int, Floats | None, tuple[int, float, float]]],
    estimator: int,
    runs: int,
    single: bool,
    control: Control,
    /,
) -> float: ...
def draw_labels(
    splits: _Splits, total: int, first: int, rows: int, count: int, seed: int, control: Control, /
) -> tuple[NDArray[Any], Integers, bool]: ...
def kernel_constants(kernels: Sequence[Spec], rows: Tables, control: Control, /) -> list[float]: ...
def mmd2_permutation_share(
    kernels: Sequence[Spec],
    constants: Sequence[float],
    blocks: Sequence[tuple[Tables, NDArray[Any]]],
    marked: Integers,
    total: int,
    control: Control,
    /,
) -> tuple[Floats, Floats]: ...
def mmd2_rounded_share(
    kernels: Sequence[Spec],
    grids: Sequence[tuple[float, float, int]],
    blocks: Sequence[tuple[Tables, NDArray[Any]]],
    marked: Integers,
    total: int,
    single: bool,
    control: Control,
    /,
) -> tuple[Floats, Floats, Floats]: ...
def are_small_and_finite(x: NDArray[Any], y: NDArray[Any], rows: int, values: int, /) -> bool: ...
def is_sortable(kernel: Spec, rows: Tables, /) -> bool: ...
def mmd2_from_shares(
    statistics: Floats, squares: Floats, constants: Sequence[float], total: int, enumerated: bool, /
) -> _Resampled: ...
def mmd2_feature_permutations(
    features: Floats,
    widths: Sequence[int],
    splits: _Splits,
    count: int,
    seed: int,
    control: Control,
    /,
) -> _Resampled: ...
def add_curve_sums(
    columns: int,
    knots: Floats,
    heights: Floats,
    values: Floats,
    bin_of_row: Integers,
    out: Floats,
    control: Control,
    /,
) -> None: ...
def add_pair_sums(
    columns: int,
    first: Integers,
    second: Integers,
    correlations: Floats,
    values: Floats,
    bin_of_row: Integers,
    out: Floats,
    control: Control,
    /,
) -> None: ...
def nearest_rows(
    distance: Spec, rows: Tables, reference: Tables, count: int, control: Control, /
) -> tuple[Integers, Floats]: ...
def largest_contrasts(
    families: Sequence[Floats],
    penalties: Floats,
    splits: _Splits,
    count: int,
    seed: int,
    control: Control,
    /,
) -> tuple[Floats, Floats, bool]: ...
def studentised_splits(
    units: _Units, splits: _Splits, count: int, seed: int, control: Control, /
) -> _Resampled: ...
def studentised_shuffles(
    units: _Units, y: Floats, shuffles: _Shuffles, count: int, seed: int, control: Control, /
) -> _Resampled: ...
def incomplete_cholesky(
    kernel: Spec,
    x: Tables,
    rank: int,
    tolerance: float,
    greedy: bool,
    seed: int,
    factor: Floats,
    control: Control,
    /,
) -> tuple[Integers, float, float, int]: ...
def pivot_features(
    kernel: Spec,
    pivots: Tables,
    lower: Floats,
    z: Tables,
    as_weights: bool,
    out: Floats,
    control: Control,
    /,
) -> None: ...
def solve_rows(
    lower: Floats, rank: int, transposed: bool, values: Floats, control: Control, /
) -> None: ...
def project_mean(
    kernel: Spec, pivots: Tables, x: Tables, rounding: float, control: Control, /
) -> tuple[Floats, float, float]: ...
def add_bin_sums(
    kernels: Sequence[Spec],
    pivots: Tables,
    x: Tables,
    bin_of_row: Integers,
    bins: int,
    out: Floats,
    control: Control,
    /,
) -> None: ...
def shuffled_places(
    total: int, seed: int, first: int, out: Integers, control: Control, /
) -> None: ...
def add_cross_product(
    a: Floats, b: Floats, rows: int, out: Floats, control: Control, /
) -> None: ...
def hsic(
    x_kernel: Spec, y_kernel: Spec, both: Tables, single: bool, control: Control, /
) -> tuple[float, float, float, float, float, float]: ...
def hsic_share(
    x_kernel: Spec,
    y_kernel: Spec,
    constants: Sequence[float],
    a: Tables,
    b: Tables | None,
    single: bool,
    control: Control,
    /,
) -> tuple[list[float], Floats, Floats, Floats]: ...
def hsic_margins(diagonal: Floats, sums: Floats, /) -> list[float]: ...
def hsic_from_totals(
    products: Floats, margins: Floats, constants: Sequence[float], single: bool, /
) -> tuple[float, float, float, float, float, float]: ...
def hsic_permutations(
    x_kernels: Sequence[Spec],
    y_kernels: Sequence[Spec],
    both: Tables,
    shuffles: _Shuffles,
    count: int,
    seed: int,
    rounded: bool,
    control: Control,
    /,
) -> _Resampled: ...
def hsic_feature_permutations(
    x: Floats,
    widths: Sequence[int],
    y: Floats,
    y_widths: Sequence[int],
    shuffles: _Shuffles,
    count: int,
    seed: int,
    control: Control,
    /,
) -> _Resampled: ...
def hsic_pile_permutations(
    covariances_and_piles: Sequence[tuple[Floats, int]],
    x_widths: Sequence[int],
    y_widths: Sequence[int],
    permutations: Integers,
    control: Control,
    /,
) -> _Resampled: ...
def hsic_sign_flips(
    x: Floats,
    widths: Sequence[int],
    y: Floats,
    unit_of_row: Integers,
    inflation: Floats,
    count: int,
    seed: int,
    control: Control,
    /,
) -> _Resampled: ...
def count_substrings(
    symbols: NDArray[Any],
    starts: Integers,
    shortest: int,
    longest: int,
    normalize: bool,
    control: Control,
    /,
) -> _Counts: ...
def count_words(
    symbols: NDArray[Any],
    starts: Integers,
    in_word: NDArray[Any],
    normalize: bool,
    control: Control,
    /,
) -> _Counts: ...
def add_matrix_product(
    a: Floats, b: Floats, inner: int, out: Floats, control: Control, /
) -> None: ...
def factor_symmetric(a: Floats, size: int, control: Control, /) -> bool: ...
def diagonalise(a: Floats, size: int, /) -> Floats: ...
def factor_gram(
    kernel: Spec, x: Tables, ridge: float, out: Floats, control: Control, /
) -> bool: ...
def feature_covariance(
    kernel: Spec,
    pivots: Tables,
    lower: Floats,
    x: Tables,
    weights: Floats | None,
    out: Floats,
    control: Control,
    /,
) -> None: ...
def leave_one_out(
    features: Floats, norms: Floats, targets: Floats, ridges: Floats, control: Control, /
) -> Floats: ...
def inverse_diagonal(lower: Floats, size: int, control: Control, /) -> Floats: ...
def block_errors(
    kernels: Sequence[Spec],
    x: Tables,
    ends: Integers,
    targets: Floats,
    ridge: float,
    errors: Floats,
    differentiate: bool,
    by_rows: Floats | None,
    control: Control,
    /,
) -> tuple[float, Floats]: ...
def feature_neighbours(
    kernel: Spec,
    queries: Tables,
    x: Tables,
    count: int,
    numbers: Integers,
    distances: Floats,
    control: Control,
    /,
) -> None: ...
def herd(
    kernel: Spec, candidates: Tables, target: Floats, count: int, control: Control, /
) -> Integers: ...
def make_cumulative(rows: Floats, width: int, control: Control, /) -> None: ...
def gram_diagonal(kernel: Spec, x: Tables, control: Control, /) -> Floats: ...
def propagate_tree(nodes: Sequence[tuple[Any, ...]], queries: int, control: Control, /) -> None: ...
def propagate_field(
    states: int,
    floor: float,
    kinds: Sequence[tuple[Integers, tuple[Any, ...], tuple[Any, ...]]],
    exponents: Floats,
    likelihoods: Floats,
    likelihood_exponent: float,
    fixed_messages: Floats,
    fixed_routes: Integers,
    sweeps: tuple[int, float, float],
    beliefs: Floats,
    control: Control,
    /,
) -> tuple[int, float, float]: ...
def cover(
    kernel: Spec, x: Tables, most: int, control: Control, /
) -> tuple[Integers, Integers, bool]: ...
def ratio_losses(
    a: Floats, b: Floats, rows: int, fold_ends: Integers, ridges: Floats, control: Control, /
) -> Floats: ...
def bag_gram(
    kernel: Spec,
    x: Tables,
    x_offsets: Integers,
    y: Tables | None,
    y_offsets: Integers | None,
    out: Floats,
    single: bool,
    control: Control,
    /,
) -> None: ...
def bag_gram_diagonal(
    kernel: Spec, x: Tables, offsets: Integers, single: bool, control: Control, /
) -> Floats: ...
def find_cells(
    cuts: Floats, columns: int, values: Floats, out: Integers, control: Control, /
) -> None: ...
def score_rows(
    scoring: _Scoring,
    rows: int,
    similarities: Floats,
    values: Floats,
    out: Floats,
    control: Control,
    /,
) -> None: ...
def watch(
    charts: _Charts, thresholds: Floats, scores: Floats, means: Floats, control: Control, /
) -> tuple[int, int]: ...
def simulate_charts(
    charts: _Charts,
    scores: Floats,
    streams: int,
    ticks: int,
    rows_a_tick: int,
    seed: int,
    control: Control,
    /,
) -> Floats: ...
def scan_changes(
    features: Floats, rows: int, count: int, seed: int, control: Control, /
) -> tuple[Floats, Integers]: ...
def feature_laws(
    x: Floats, widths: Sequence[int], target: _Target, control: Control, /
) -> Floats: ...
def column_laws(
    columns: Tables,
    bandwidths: Floats,
    rank: int,
    tolerance: float,
    target: _Target,
    control: Control,
    /,
) -> Floats: ...
def add_trend_sums(
    x: Tables, centres: Floats, spreads: Floats, target: Floats, sums: Floats, control: Control, /
) -> None: ...
def mmd2_pair_permutations(
    kernels: Sequence[Spec],
    grids: Sequence[tuple[float, float, int]],
    samples: Sequence[Tables],
    pairs: Sequence[tuple[int, int, _Splits]],
    count: int,
    seed: int,
    control: Control,
    /,
) -> list[_Resampled]: ...
def dhsic_permutations(
    grams: NDArray[Any],
    variables: int,
    kernels: int,
    shuffles: _Shuffles,
    count: int,
    seed: int,
    control: Control,
    /,
) -> _Resampled: ...
def halve(
    kernel: Spec, x: Tables, rows: Integers, block: int, seed: int, control: Control, /
) -> Integers: ...
def exchange(
    gram: Floats, target: Floats, held: int, count: int, control: Control, /
) -> Integers: ...

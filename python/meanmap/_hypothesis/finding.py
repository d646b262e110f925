"""What a default test found, in the user's terms."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from .._kernels import Kernel
from .._printing import as_plain
from .._samples import Sample
from .._samples.kinds import ColumnKinds
from .._types import Floats
from .pvalues import Verdict

Kind: TypeAlias = Literal[
    "gross values", "column", "relation", "axis", "rare direction", "odd rows", "kernel"
]
#: The kinds that are about a few rows.
RARE = "gross values", "rare direction", "odd rows"


@dataclass(frozen=True)
class Finding:
    """The strongest of a default test's statistics, or a simpler one that is nearly as strong.

    It is only as sure as the test's p-value. It prints as its `text`, and then its `rows`.

    Attributes
    ----------
    kind : str
        ``"column"``, ``"gross values"`` in a column, the ``"relation"`` of two columns, a
        principal ``"axis"``, a few rows in a ``"rare direction"``, ``"odd rows"`` that lie far from
        their neighbours, or a ``"kernel"`` on whole rows.
    columns : tuple
        The names or positions of the columns that it is about, the leading one first.
    text : str
    rows : pair of tuple of int
        If it is about a few rows: the positions of up to five, in `x` or else in `y`.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 200, 6))
    >>> finding = mm.mmd_test(x, y * [1, 1, 2, 1, 1, 1], rng=0).finding
    >>> finding.kind, finding.columns
    ('column', (2,))
    >>> print(finding)
    Column 2 is more spread in y.
    """

    kind: Kind
    columns: tuple[Hashable, ...]
    text: str
    rows: tuple[tuple[int, ...], tuple[int, ...]] = (), ()

    def __str__(self) -> str:
        rows = [str(row) for side in self.rows for row in side]
        return self.text + f" See its row{'s' * (len(rows) > 1)} {listed(rows)}." * bool(rows)

    def to_dict(self) -> dict[str, Any]:
        """The attributes, ready for ``json.dumps``."""
        return dict(as_plain(vars(self)))


def finding_of(kind: Kind, rows: Sample, positions: Sequence[int], text: str) -> Finding:
    """`text` may hold ``{columns}``, for such words as "columns 'a' and 'b'"."""
    given = (rows.title(int(j)) for j in positions)
    titles = tuple(title.item() if isinstance(title, np.number) else title for title in given)
    words = "column" + "s" * (len(titles) > 1) + " " + listed(list(map(quoted, titles)))
    before, mark, after = text.partition("{columns}")
    text = before + words * bool(mark) + after
    return Finding(kind, titles, text[0].upper() + text[1:])


def kernel_finding(kernel: Kernel, table: ColumnKinds) -> Finding:
    read = [j for j in table.rows.among(kernel._reads) if table.kinds[j] != "identifier"]
    if len(read) == 1:
        return finding_of("column", table.rows, read, "{columns} differs.")
    return Finding("kernel", (), "A kernel on whole rows sees the difference best.")


def simplest(evidence: Floats, verdict: Verdict) -> int | None:
    """The first of some statistics that is nearly as strong as the strongest of all."""
    floor = float(np.median(verdict.null_distribution))
    # Evidence far beyond the resamples is extrapolated, and so compares only roughly.
    most = verdict.evidence.max() - floor
    strong = evidence - floor >= min(0.6 * most, 5 + 0.35 * most)
    return int(strong.argmax()) if strong.any() else None


def quoted(title: Hashable) -> str:
    return repr(title) if isinstance(title, str) else str(title)


def listed(words: Sequence[str], most: int | None = None) -> str:
    """Those after the first `most` are only counted."""
    if most is not None and len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

"""What a default test found, in the user's terms."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from .._kernels import Kernel
from .._samples import Sample
from .._samples.kinds import ColumnKinds
from .._types import Floats
from .pvalues import Verdict

_NEARLY = 0.6  # of the evidence beyond what chance gives

Kind: TypeAlias = Literal[
    "gross values", "column", "relation", "axis", "rare direction", "odd rows", "kernel"
]
#: The kinds that are about a few rows.
RARE = "gross values", "rare direction", "odd rows"


@dataclass(frozen=True)
class Finding:
    """The strongest of a default test's statistics, or a simpler one that is nearly as strong.

    It is only as sure as the test's p-value. It prints as its `text`.

    Attributes
    ----------
    kind : str
        ``"column"``, ``"gross values"`` in a column, the ``"relation"`` of two columns, a
        principal ``"axis"``, a few rows in a ``"rare direction"``, ``"odd rows"`` that lie far from
        their neighbours, or a ``"kernel"`` on whole rows.
    columns : tuple
        The names or positions of the columns that it is about, the leading one first.
    text : str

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

    def __str__(self) -> str:
        return self.text


def finding_of(kind: Kind, rows: Sample, positions: Sequence[int], text: str) -> Finding:
    """`text` may hold ``{columns}``, for such words as "columns 'a' and 'b'"."""
    titles = tuple(rows.title(int(j)) for j in positions)
    words = "column" + "s" * (len(titles) > 1) + " " + listed(list(map(repr, titles)))
    before, mark, after = text.partition("{columns}")
    text = before + words * bool(mark) + after
    return Finding(kind, titles, text[0].upper() + text[1:])


def kernel_finding(kernel: Kernel, table: ColumnKinds, opening: str) -> Finding:
    read = [j for j in table.rows.among(kernel._reads) if table.kinds[j] != "identifier"]
    if len(read) == 1:
        return finding_of("column", table.rows, read, f"{opening} {{columns}}.")
    return Finding("kernel", (), f"{opening} several columns at once.")


def simplest(evidence: Floats, verdict: Verdict) -> int | None:
    """The first of some statistics that is nearly as strong as the strongest of all."""
    floor = float(np.median(verdict.null_distribution))
    strong = evidence - floor >= _NEARLY * (verdict.evidence.max() - floor)
    return int(strong.argmax()) if strong.any() else None


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

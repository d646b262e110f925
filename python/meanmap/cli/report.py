"""What the command prints: for people, or as one JSON object."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from .._hypothesis.finding import listed
from .._hypothesis.independence.result import IndependenceResult
from .._hypothesis.screening import Screening
from .._hypothesis.several.result import KSampleResult
from .._hypothesis.two_sample.result import TwoSampleResult
from .._printing import printable
from .arguments import with_flags
from .rows import Rows

_PRINTED = 40  # columns, and then only those that were not read as plain numbers
_PRINTED_PAIRS = 20
_PVALUES = ("pvalue", "adjusted_pvalue")


@dataclass(frozen=True)
class Report:
    result: TwoSampleResult | KSampleResult | IndependenceResult
    screening: Screening | None
    rows: Rows
    level: float
    seed: int

    @property
    def rejected(self) -> bool:
        return self.result.pvalue <= self.level

    def facts(self) -> dict[str, Any]:
        result = self.result
        notes = [*self.rows.notes, *result.notes, *(self.screening.notes if self.screening else ())]
        return {
            "test": "hsic" if isinstance(result, IndependenceResult) else "mmd",
            "statistic": float(result.statistic),
            "statistic_name": result._statistic_name,
            "pvalue": float(result.pvalue),
            "level": self.level,
            "rejected": bool(self.rejected),
            "finding": asdict(result.finding) if result.finding and self.rejected else None,
            "seed": self.seed,
            "method": result.method,
            "estimator": result.estimator,
            "n_resamples": len(result.null_distribution),
            "n_kernels": result.n_kernels,
            "kernel": repr(result.kernel),
            "design": result.design,
            "exact": result.exact,
            "samples": [{"name": s.name, "rows": len(s)} for s in self.rows.samples],
            **({"pairs": self._pairs(result)} if isinstance(result, KSampleResult) else {}),
            "columns": self._columns(),
            "notes": list(dict.fromkeys(map(with_flags, notes))),
        }

    def _pairs(self, result: KSampleResult) -> list[dict[str, Any]]:
        table = result.pairs.to_dict(extended=True)
        return [
            {"values": list(pair), **self._verdict(table, i)}
            for i, pair in enumerate(table["column"])
        ]

    def _verdict(self, table: dict[str, list[Any]], i: int) -> dict[str, Any]:
        found = {key: table[key][i] for key in ("statistic", *_PVALUES, "qvalue")}
        return found | {"significant": found["adjusted_pvalue"] <= self.level}

    def _columns(self) -> list[dict[str, Any]]:
        """Every column in use, those that were screened first and the strongest at the top."""
        read = self.rows.samples[0].columns
        kinds: dict[Any, str] = {column.name: column.kind for column in read}
        kinds |= {**self.result.columns, **getattr(self.result, "columns_y", {})}
        table = self.screening.to_dict(extended=True) if self.screening else {"column": []}
        found = {name: self._verdict(table, i) for i, name in enumerate(table["column"])}
        return [
            # A column that the files lack is a missingness indicator.
            {
                "name": name,
                "kind": kinds.get(name, "boolean"),
                **self.rows.columns[name],
                **found.get(name, {}),
            }
            for name in found | self.rows.columns
        ]

    def __str__(self) -> str:
        facts = self.facts()
        sides = listed([f"{side['name']} ({side['rows']:,} rows)" for side in facts["samples"]], 4)
        if isinstance(self.result, TwoSampleResult):
            title = f"Two-sample test (MMD) of {sides}"
            found, missed = "The samples differ", "No difference was found"
        elif isinstance(self.result, KSampleResult):
            title = f"Test (MMD) of {sides}"
            found, missed = "Some of the samples differ", "No difference was found"
        else:
            title = f"Independence test (HSIC) in {sides}"
            beyond = " beyond what is given" * (facts["method"] == "conditional")
            found, missed = f"x and y are dependent{beyond}", "No dependence was found"
        result = replace(self.result, notes=tuple(facts["notes"]))
        summary = result._summary(title, found, missed, {"seed": str(self.seed)}, self.level)
        pairs = [*_pair_table(facts["pairs"]), ""] if "pairs" in facts else []
        return "\n".join([str(summary), "", *pairs, *_table(facts["columns"])])


def _pair_table(pairs: list[dict[str, Any]]) -> list[str]:
    rows: list[tuple[str, ...]] = [("pair", "MMD²", "p", "adjusted p", "")]
    for pair in pairs[:_PRINTED_PAIRS]:
        numbers = (f"{pair[key]:.3g}" for key in ("statistic", *_PVALUES))
        rows.append(
            (printable(" and ".join(pair["values"])), *numbers, "differ" * pair["significant"])
        )
    rest = len(pairs) - _PRINTED_PAIRS
    return _aligned(rows) + [f"  and {rest:,} weaker pairs: --json has them all"] * (rest > 0)


def _table(columns: list[dict[str, Any]]) -> list[str]:
    rows: list[tuple[str, ...]] = [("column", "role", "read as", "missing", "p", "adjusted p", "")]
    for i, column in enumerate(columns):
        how = ", ".join(filter(None, (column["kind"], column["spelling"])))
        if i < _PRINTED or how != "number" or any(column["missing"]):
            name = printable(column["name"])
            missing = " + ".join(f"{n:,}" for n in column["missing"]) * any(column["missing"])
            pvalues = [f"{column[key]:.3g}" if key in column else "" for key in _PVALUES]
            verdict = "stands out" * column.get("significant", False)
            rows.append((name, column["role"], how, missing, *pvalues, verdict))
    rest = len(columns) + 1 - len(rows)
    return _aligned(rows) + [f"  and {rest:,} more columns of numbers: --json has them all"] * (
        rest > 0
    )


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    """Without the columns that are empty below their headers."""
    shown = [cells for cells in zip(*rows, strict=True) if any(cells[1:])]
    padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in shown]
    return ["  " + "  ".join(row).rstrip() for row in zip(*padded, strict=True)]

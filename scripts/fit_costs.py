"""Fits the constants of the default cost model, `RowCosts`, to DataFusion's operators.

Each experiment is a query whose work is one operator, with DataFusion's own optimizer held to the
written plan. Least squares on the relative error then gives the time of each kind of row, which
is printed in units of one probing row.

    python3 scripts/fit_costs.py
"""

import argparse
import itertools
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy

from mocona_run import add_binary_option, run

CONSTANTS = ["scan", "compute", "build", "probe", "key", "output", "merge", "pair", "aggregate", "group", "sort"]
SIZES = [1_000, 10_000, 100_000, 1_000_000, 4_000_000]
# DataFusion indexes dense keys directly, and hashes sparse ones.
KEYS = ["dense", "sparse"]

# Settings, a query, and how many rows of each kind it handles.
Experiment = tuple[str, str, dict[str, float]]


def tables(folder: str) -> Iterator[str]:
    """Tables of four columns. Each key runs through a table's row numbers in a scrambled order."""
    for rows in SIZES:
        key = f"(value * 7919 % {rows})"
        columns = f"{key} AS dense, {key} * 1009 AS sparse, value AS x, value / 7.0 AS y"
        yield f"CREATE TABLE t{rows} AS SELECT {columns} FROM range({rows})"
        yield f"COPY t{rows} TO '{folder}/t{rows}.parquet'"
        yield f"CREATE EXTERNAL TABLE p{rows} STORED AS PARQUET LOCATION '{folder}/t{rows}.parquet'"


def comparisons(rows: int) -> float:
    return rows * math.log2(rows)


def experiments() -> Iterator[Experiment]:
    for rows in SIZES[-2:]:
        yield "", f"SELECT sum(dense), sum(x), sum(y) FROM p{rows}", {"scan": rows}
        yield "", f"SELECT sum(y) FROM t{rows} WHERE x % 7 < 3", {"compute": rows}
        ordered = f"SELECT * FROM t{rows} ORDER BY sparse OFFSET {rows - 1}"
        yield "", ordered, {"sort": comparisons(rows)}
        for groups in [10, 10_000, rows]:
            grouped = f"SELECT sum(y) AS y FROM t{rows} GROUP BY dense % {groups}"
            yield "", f"SELECT max(y) FROM ({grouped})", {"aggregate": rows, "group": groups}

    def join(build: int, probe: int, condition: str) -> str:
        outputs = "sum(b.x), sum(b.y), sum(p.x), sum(p.y)"
        return f"SELECT {outputs} FROM t{build} b JOIN t{probe} p ON {condition}"

    for build, probe, key in itertools.product(SIZES[1:], SIZES[2:], KEYS):
        work = {"build": build, "probe": probe, "output": min(build, probe)}
        if max(build, probe) >= SIZES[-2]:
            yield "", join(build, probe, f"b.{key} = p.{key}"), work
        if build <= SIZES[2] < probe and key == KEYS[0]:
            two_keys = join(build, probe, "b.dense = p.dense AND b.sparse = p.sparse")
            yield "", two_keys, work | {"key": build + probe}
        if build <= probe == SIZES[-2]:
            sorts = {"merge": build + probe, "sort": comparisons(build) + comparisons(probe)}
            merge = "SET datafusion.optimizer.prefer_hash_join = false"
            yield merge, join(build, probe, f"b.{key} = p.{key}"), work | sorts
    for build, probe in itertools.product(SIZES[:3], SIZES[-2:]):
        every_row_matches = join(build, probe, f"b.dense = p.dense % {build}")
        yield "", every_row_matches, {"build": build, "probe": probe, "output": probe}
    for probe in SIZES[1:3]:
        yield "", join(SIZES[0], probe, "b.x > p.x + 990"), {"pair": SIZES[0] * probe}


def measure(args: argparse.Namespace, cases: list[Experiment]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        statements = [*tables(folder), "SET datafusion.optimizer.join_reordering = false"]
        for settings, query, _ in cases:
            statements += ["SET datafusion.optimizer.prefer_hash_join = true", settings, query]
        script = Path(folder, "experiments.sql")
        script.write_text(";\n".join(filter(None, statements)))
        results = run(args.mocona, script, "--optimizer", "datafusion", "--repeat", args.repeat)
    return [result["elapsed_ms"] for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeat", type=int, default=5, help="runs of each experiment")
    add_binary_option(parser)
    args = parser.parse_args()

    cases = list(experiments())
    times = numpy.array(measure(args, cases))
    work = numpy.array([[rows.get(name, 0) for name in CONSTANTS] for _, _, rows in cases])
    fitted, *_ = numpy.linalg.lstsq(work / times[:, None], numpy.ones(len(cases)))
    unit = fitted[CONSTANTS.index("probe")]
    for name, each in zip(CONSTANTS, fitted, strict=True):
        print(f"{name:10}{each / unit:8.3f}{each * 1e6:9.2f} ns")
    errors = numpy.exp(numpy.abs(numpy.log(work @ fitted / times)))
    median, worst = numpy.median(errors), errors.max()
    print(f"{len(cases)} experiments, off by {median:.2f}x in the median and {worst:.2f}x at worst")


if __name__ == "__main__":
    main()

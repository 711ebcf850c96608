"""Runs a folder of queries on Ballista with mocona and without, and compares their answers.

Each turn starts a scheduler and two executors afresh, and the two take turns on each batch of
queries. Times include planning, and no statistics are supplied. Bytes are those that the executors
write to disk, by Linux's count, so the folder for temporary files must not be in memory.

    cargo build --release -p mocona-ballista --example cluster
    python3 scripts/time_cluster.py tpch "$MOCONA_SHARED/workloads/tpch/queries"
"""

import argparse
import json
import math
import re
import subprocess
from pathlib import Path

BATCH = 25


def run(args: argparse.Namespace, queries: list[Path], *options: str) -> dict[str, dict]:
    """For each query that runs, its rows, milliseconds and bytes. The others print an error."""
    command = [args.cluster, "--json", "--data", args.data, *options, *queries]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=args.timeout, check=False)
    except subprocess.TimeoutExpired as late:
        done = late
    results: dict[str, dict] = {}
    for line in map(json.loads, (done.stdout or b"").splitlines()):
        total = results.setdefault(line["query"], {"rows": [], "elapsed_ms": 0, "bytes": 0})
        for field in total:
            total[field] += line[field]
    if isinstance(done, subprocess.TimeoutExpired):
        # The first query without a result hangs.
        rest = [query for query in queries if str(query) not in results][1:]
        results |= run(args, rest, *options) if rest else {}
    return results


def agree(ours: list[dict], theirs: list[dict]) -> bool:
    """Whether two results have the same rows in any order, but for the last digits of floats."""

    def cells(rows: list[dict]) -> list:
        def key(row: dict) -> str:
            return str([f"{cell:.5g}" if isinstance(cell, float) else cell for cell in row.values()])

        return [cell for row in sorted(rows, key=key) for cell in row.values()]

    def same(a: object, b: object) -> bool:
        return a == b or (isinstance(a, float) and isinstance(b, float) and math.isclose(a, b))

    a, b = cells(ours), cells(theirs)
    return len(a) == len(b) and all(map(same, a, b))


def show(name: str, stock: dict, ours: dict, remark: str = "") -> None:
    times = "".join(f"{result['elapsed_ms']:12.0f}" for result in [stock, ours])
    sizes = "".join(f"{result['bytes'] / 1e6:12.1f}" for result in [stock, ours])
    print(f"{name:8}{times}{sizes}  {remark}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder with a Parquet file for each table")
    parser.add_argument("queries", type=Path, help="a folder of numbered .sql files")
    parser.add_argument("--cluster", default="target/release/examples/cluster", help="the example")
    parser.add_argument("--timeout", type=float, default=300, help=f"seconds for {BATCH} queries")
    args = parser.parse_args()

    queries = sorted(args.queries.glob("*.sql"), key=lambda it: int(re.sub(r"\D", "", it.stem)))
    totals = [{"elapsed_ms": 0, "bytes": 0} for _ in range(2)]
    print("query       stock ms   mocona ms    stock MB   mocona MB")
    for first in range(0, len(queries), BATCH):
        batch = queries[first : first + BATCH]
        turns = [run(args, batch, "--stock"), run(args, batch)]
        for query in batch:
            stock, ours = results = [turn.get(str(query)) for turn in turns]
            if not (stock and ours):
                print(f"{query.stem:8}stock runs it: {bool(stock)}, mocona runs it: {bool(ours)}")
                continue
            show(query.stem, stock, ours, "" if agree(ours["rows"], stock["rows"]) else "DIFFERENT")
            for total, result in zip(totals, results):
                for field in total:
                    total[field] += result[field]
    show("total", *totals)


if __name__ == "__main__":
    main()

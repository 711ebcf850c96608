"""Times a folder of queries with mocona, with DataFusion alone and with DuckDB.

The engines take turns on each query, so that a slow minute on the machine hits all alike. Each
turn is a new process. Times include planning, and no statistics are supplied.

    tpcgen-cli tpch parquet -s 1 --output-dir tpch
    python3 scripts/time_tpc.py tpch "$MOCONA_SHARED/workloads/tpch/queries"
"""

import argparse
import json
import re
import statistics
import time
from pathlib import Path

import duckdb

from mocona_run import add_binary_option, run

ENGINES = ["datafusion", "mocona", "duckdb"]


def time_duckdb(data: Path, query: Path, repeat: int) -> float:
    # TPC-DS query 90 has an alias that DuckDB reserves.
    text = re.sub(r"\bat\b", '"at"', query.read_text())
    with duckdb.connect() as database:
        for table in data.glob("*.parquet"):
            database.read_parquet(str(table)).create_view(table.stem)
        times = []
        for _ in range(repeat):
            start = time.perf_counter()
            for statement in database.extract_statements(text):
                database.execute(statement).fetchall()
            times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def time_query(args: argparse.Namespace, query: Path) -> dict[str, float]:
    """Each engine's median over the rounds, in milliseconds."""
    times: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    for _ in range(args.rounds):
        for engine in ENGINES[:2]:
            options = ["--data", args.data, "--optimizer", engine, "--repeat", args.repeat]
            results = run(args.mocona, query, *options)
            times[engine].append(sum(result["elapsed_ms"] for result in results))
        times["duckdb"].append(time_duckdb(args.data, query, args.repeat))
    return {engine: statistics.median(times[engine]) for engine in ENGINES}


def show(name: str, times: dict[str, float]) -> None:
    cells = "".join(f"{times[engine]:12.0f}" for engine in ENGINES)
    print(f"{name:16}{cells}{times['datafusion'] / times['mocona']:11.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder with a Parquet file for each table")
    parser.add_argument("queries", type=Path, help="a folder of numbered .sql files")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each engine takes")
    parser.add_argument("--repeat", type=int, default=1, help="runs in a turn; 1 keeps caches cold")
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the queries to time")
    parser.add_argument("--keep", type=Path, help="a JSON file of times, to resume from and add to")
    add_binary_option(parser)
    args = parser.parse_args()

    results = json.loads(args.keep.read_text()) if args.keep and args.keep.exists() else {}
    numbered = {int(re.sub(r"\D", "", file.stem)): file for file in args.queries.glob("*.sql")}
    print(f"{'query (ms)':16}" + "".join(f"{name:>12}" for name in [*ENGINES, "speed-up"]))
    for number in args.only or sorted(numbered):
        query = numbered[number]
        if query.stem not in results:
            results[query.stem] = time_query(args, query)
        if args.keep:
            args.keep.write_text(json.dumps(results))
        show(query.stem, results[query.stem])

    for name, combine in [("total", sum), ("geometric mean", statistics.geometric_mean)]:
        show(name, {e: combine([times[e] for times in results.values()]) for e in ENGINES})
    slower = [
        name
        for name, times in results.items()
        if times["mocona"] > max(1.2 * times["datafusion"], times["datafusion"] + 20)
    ]
    print("slower by both 20% and 20 ms:", ", ".join(slower) or "none")


if __name__ == "__main__":
    main()

"""Reruns the comparisons of docs/performance.md, prints its tables and redraws its charts.

Run it from the top of the checkout, on an idle machine. MOCONA_SHARED names the folder that holds
`workloads`, `peers` and `baseline`. It needs GNU time, and what the peers need.

    pip install -r "$MOCONA_SHARED/peers/requirements.txt" matplotlib
    python3 scripts/compare.py [SECTION...]
"""

import argparse
import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean, median

import charts
from contenders import (
    SHARED,
    Graph,
    build,
    dpccp,
    join_graph,
    peak_megabytes,
    peer,
    plan,
    textbook_ms,
)

JOB = SHARED / "workloads/job"
SHAPES = ["chain", "cycle", "star", "snowflake", "clique", "tree", "sparse"]
PATIENCE_SECONDS = 10
seeds = range(101, 106)


def graphs(shape: str, tables: int) -> list[Graph]:
    return [Graph(shape, tables, seed) for seed in seeds]


def files(shape: str, tables: int) -> list:
    return [graph.file for graph in graphs(shape, tables)]


def times(results: Iterable[dict]) -> list[float]:
    return [result["optimize_ms"] for result in results]


def ranked(results: Iterable[dict], quantile: float) -> dict:
    ordered = sorted(results, key=lambda result: result["optimize_ms"])
    return ordered[int(len(ordered) * quantile)]


def from_sql(shape: str, tables: int, *options: object) -> list[dict]:
    return [plan(graph.folder, *options)[0] for graph in graphs(shape, tables)]


def row(*cells: object) -> None:
    def text(cell: object) -> str:
        return (
            str(cell)
            if not isinstance(cell, float)
            else f"{cell:,.0f}"
            if cell >= 100
            else f"{cell:.3g}"
        )

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def job() -> None:
    # They take turns, since the machine's speed drifts by more than they differ.
    turns, peers, cluster = [], {"duckdb": [], "postgres": []}, []
    for turn in range(15):
        turns.append([plan(JOB, "--threads", n, "--repeat", 5) for n in (1, 2)])
        cluster.append(plan(JOB, "--threads", 2, "--workers", 8, "--repeat", 5))
        for name in peers if turn % 5 == 2 else []:
            peers[name].append(sum(times(peer(name, JOB, "--repeat", 1))))
    one, two = ([ranked(query, 0.5) for query in zip(*runs)] for runs in zip(*turns))
    best = ([ranked(query, 0) for query in zip(*runs)] for runs in zip(*turns))
    assert all(result["exact"] for result in two)
    total = sum(times(two))
    header("JOB from SQL", "total ms", "times mocona's")
    row("mocona, 2 threads", total, 1)
    row("mocona, 1 thread", sum(times(one)), sum(times(one)) / total)
    eight = [ranked(query, 0.5) for query in zip(*cluster)]
    assert all(result["exact"] for result in eight)
    row("mocona, for 8 workers", sum(times(eight)), sum(times(eight)) / total)
    for name, totals in peers.items():
        row(name, median(totals), median(totals) / total)
    print(f"\nhost_ms: {sum(result['host_ms'] for result in two):.0f} in all")
    ratios = sorted((b["optimize_ms"] / a["optimize_ms"], a["query"]) for a, b in zip(*best))
    print("two threads over one, in their best turns:", *(f"{q.split('/')[-1]} {r:.2f}" for r, q in ratios[-5:]))
    print("postgres on 3a:", times(peer("postgres", JOB, "--query", "3a", "--repeat", 21)))


def true_rows() -> None:
    paths = sorted(SHARED.glob("workloads/true-rows/job/*"))
    turns = [(join_graph(paths, "--threads", 1, "--repeat", 11), dpccp(paths, 11)) for _ in range(7)]
    ours, theirs = (median(sum(times(run)) for run in runs) for runs in zip(*turns))
    header("JOB with true rows", "mocona ms", "DPccp ms", "ratio")
    row("1 thread", ours, theirs, ours / theirs)


def pruning() -> None:
    header("JOB, 1 thread", "alternatives", "groups", "ms")
    for mode in ["off", "physical", "logical", "aggressive"]:
        results = plan(JOB, "--threads", 1, "--pruning", mode, "--repeat", 3)
        counts = (
            sum(result["search"][name] for result in results) for name in ["alternatives", "groups"]
        )
        row(mode, *(f"{count:,}" for count in counts), sum(times(results)))


def exact() -> None:
    header("exact, 2 threads", "mocona ms", "DPccp ms", "ratio")
    ratios = []
    for shape, tables in zip(SHAPES, [60, 40, 20, 25, 15, 28, 25]):
        ours = join_graph(files(shape, tables), "--exact", "--threads", 2, "--repeat", 5)
        theirs = dpccp(files(shape, tables), 1)
        assert all(math.isclose(a["cost"], b["cost"], rel_tol=1e-6) for a, b in zip(ours, theirs))
        ours, theirs = median(times(ours)), median(times(theirs))
        ratios.append(ours / theirs)
        row(f"{shape} {tables}", ours, theirs, ours / theirs)
    row("geometric mean", "", "", geometric_mean(ratios))


def frontier() -> None:
    print(f"\nDPccp on star 24: {median(times(dpccp(files('star', 24), 1))):.0f} ms")
    header("exact, 2 threads", "cost", "median ms", "worst ms", "peak MB")
    options = ["--exact", "--threads", 2]
    for shape, tables in {
        "star": 22, "snowflake": 28, "sparse": 30, "tree": 30, "clique": 18, "chain": 200
    }.items():
        ms = times(join_graph(files(shape, tables), *options))
        row(
            f"{shape} {tables}",
            "C_out",
            median(ms),
            max(ms),
            peak_megabytes(files(shape, tables), *options),
        )
    for shape, tables in {"star": 20, "snowflake": 24, "sparse": 26, "clique": 15, "chain": 100}.items():
        ms = times(from_sql(shape, tables, *options))
        row(f"{shape} {tables}", "default", median(ms), max(ms), "")


def speed_ups(graph: Graph) -> tuple[float, float] | None:
    """What two threads gain on a search of 20 ms or more, and what two separate searches do."""

    def ms(threads: int, repeat: int) -> float:
        return times(plan(graph.folder, "--exact", "--threads", threads, "--repeat", repeat))[0]

    if (first := ms(1, 1)) < 20:
        return None
    # Each process lasts a second or so, as a kernel may be slow to wake an idle core.
    repeat, turns = math.ceil(1000 / first), []
    for _ in range(3):
        alone, together = ms(1, repeat), ms(2, repeat)
        with ThreadPoolExecutor() as pool:
            turns.append((alone, together, max(pool.map(ms, [1, 1], [repeat] * 2))))
    alone, together, apart = map(median, zip(*turns))
    return (alone / together, 2 * alone / apart) if alone >= 20 else None


def threads() -> None:
    header("searches of 20 ms or more", "count", "two threads", "two separate searches", "share")

    def show(name: str, pairs: list[tuple[float, float]]) -> None:
        share = median(threaded / separate for threaded, separate in pairs)
        row(name, len(pairs), *map(median, zip(*pairs)), share)

    everything = []
    for shape, tables in {"star": 21, "snowflake": 28, "sparse": 28, "clique": 17}.items():
        pairs = [*filter(None, map(speed_ups, graphs(shape, tables)))]
        show(f"{shape} {tables}", pairs)
        everything += pairs
    show("all", everything)


def large() -> None:
    header("default settings, from SQL", "mocona ms", "exact", "duckdb ms", "times mocona's")
    for shape, tables in [(shape, 100) for shape in SHAPES] + [("chain", 1000), ("tree", 1000)]:
        ours = from_sql(shape, tables, "--repeat", 3)
        ms, cells = median(times(ours)), ["", ""]
        if shape in ["chain", "tree"]:
            options = ["--repeat", 1, "--timeout", PATIENCE_SECONDS]
            runs = (peer("duckdb", it.folder, *options)[0] for it in graphs(shape, tables))
            theirs = median(run.get("optimize_ms") or math.inf for run in runs)
            cells = [theirs, theirs / ms] if theirs < math.inf else ["timed out", ""]
        row(f"{shape} {tables:,}", ms, sum(result["exact"] for result in ours), *cells)
    paths = files("tree", 5000)
    print(
        f"\njoin_graph on tree 5,000: {median(times(join_graph(paths))):.0f} ms, {peak_megabytes(paths):.0f} MB"
    )


def quality() -> None:
    header("cost over the optimum", "graphs", "geometric mean", "worst")
    sizes = {"star": [20, 22], "snowflake": [26, 28], "sparse": [24, 28], "tree": [28, 32], "clique": [14, 16]}
    for cost in ["default", "cout"]:
        ratios = []
        for shape, tables in [(shape, tables) for shape in sizes for tables in sizes[shape]]:
            ours, best = (
                from_sql(shape, tables, "--cost", cost, *more) for more in ([], ["--exact"])
            )
            ratios += [a["cost"] / b["cost"] for a, b in zip(ours, best) if not a["exact"]]
        row(cost, len(ratios), f"{geometric_mean(ratios):.3f}", f"{max(ratios):.3f}")


def calcite() -> None:
    header("textbook rules", "mocona ms", "calcite ms", "times mocona's")
    for shape, tables, options in [("chain", 7, []), ("star", 8, ["--star"])]:
        ours = textbook_ms("--tables", tables, "--repeat", 21, *options)
        theirs = median(times(peer("calcite", it.folder)[0] for it in graphs(shape, tables)))
        row(f"{shape} {tables}", ours, theirs, theirs / ours)


def tpc() -> None:
    header("from SQL", "queries", "median ms", "worst ms")
    for name in ["tpch", "tpcds"]:
        ms = times(plan(SHARED / "workloads" / name, "--repeat", 11))
        row(name, len(ms), median(ms), max(ms))


def draw() -> None:
    charts.time_against_tables(seeds[0])
    charts.speed_up_against_workers()


def main() -> None:
    global seeds
    every = [job, true_rows, pruning, exact, frontier, threads, large, quality, calcite, tpc, draw]
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "sections", nargs="*", help=f"some of {', '.join(sections)}; all by default"
    )
    parser.add_argument("--seed", type=int, default=seeds[0], help="the first of five")
    parser.add_argument("--no-build", action="store_true", help="time the binaries as they are")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    seeds = range(args.seed, args.seed + 5)
    if not args.no_build:
        build()
    for name in args.sections or sections:
        sections[name]()


if __name__ == "__main__":
    main()

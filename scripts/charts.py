"""Measures and draws the two charts of docs/performance.md."""

import re
from collections.abc import Callable
from statistics import median

from matplotlib.figure import Figure

from contenders import Graph, dpccp, output, peer, plan

SIZES = {
    "chain": [4, 8, 16, 32, 64, 128],
    "cycle": [4, 8, 16, 32, 64, 128],
    "star": [4, 8, 12, 16, 20, 22, 64, 128],
    "snowflake": [4, 8, 12, 16, 20, 24, 28, 64, 128],
    "sparse": [4, 8, 12, 16, 20, 24, 28, 64, 128],
    "clique": [4, 6, 8, 10, 12, 14, 17, 32, 64],
}
# A line ends at its first point above this: the next could take minutes.
LONGEST_MS = 300


def peer_ms(name: str) -> Callable[[Graph], dict]:
    return lambda graph: peer(name, graph.folder, "--repeat", 3, "--timeout", 10)[0]


def is_feasible(graph: Graph) -> bool:
    return graph.tables <= (64 if graph.shape in ["chain", "cycle"] else 28)


CONTENDERS: dict[str, Callable[[Graph], dict]] = {
    "mocona": lambda graph: plan(graph.folder, "--repeat", 5)[0],
    "mocona --exact": lambda graph: (
        plan(graph.folder, "--exact", "--repeat", 3)[0] if is_feasible(graph) else {}
    ),
    "DPccp (C_out, no SQL)": lambda graph: dpccp([graph.file], 3)[0] if is_feasible(graph) else {},
    "DuckDB (greedy from 12)": peer_ms("duckdb"),
    "PostgreSQL (exhaustive)": peer_ms("postgres"),
    # Its JVM takes long to warm up for each point.
    "Calcite": lambda graph: (
        peer_ms("calcite")(graph) if graph.tables <= 8 and graph.shape in ["chain", "star"] else {}
    ),
}


def time_against_tables(seed: int) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    for axes, (shape, sizes) in zip(figure.subplots(2, 3, sharey=True).flat, SIZES.items()):
        for name, measure in CONTENDERS.items():
            points = {}
            for tables in sizes:
                if (ms := measure(Graph(shape, tables, seed)).get("optimize_ms")) is None:
                    break
                points[tables] = ms
                if ms > LONGEST_MS:
                    break
            width = 2.5 if name == "mocona" else 1.2
            axes.loglog(points.keys(), points.values(), ".-", label=name, linewidth=width)
        ticks = [4, 8, 16, 32, 64, 128]
        axes.set(title=shape, xticks=ticks, xticklabels=ticks)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.supxlabel("tables")
    figure.supylabel("planning time, ms")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig("docs/images/time.png")


def speed_up_against_workers() -> None:
    report = output("cargo", "bench", "--bench", "scaling")
    print(report)
    measured, simulated = {}, {}
    for query, two, rest in re.findall(r"(\w+ \d+), seed.*two: ([\d.]+)×\n((?:  .*\n)+)", report):
        measured.setdefault(query, []).append(float(two))
        for workers, gain in re.findall(r"on +(\d+): +([\d.]+)×", rest):
            simulated.setdefault(query, {1: [1]}).setdefault(int(workers), []).append(float(gain))

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes, ticks = figure.subplots(), [1, 2, 4, 8, 16, 32, 64]
    axes.loglog(ticks, ticks, ":", color="gray", label="linear")
    for query, gains in simulated.items():
        [line] = axes.loglog(
            gains.keys(), [*map(median, gains.values())], label=f"{query}, simulated"
        )
        axes.loglog(
            2, median(measured[query]), "o", color=line.get_color(), label=f"{query}, measured"
        )
    axes.set(xlabel="workers", xticks=ticks, xticklabels=ticks)
    axes.set(ylabel="speed-up", yticks=ticks, yticklabels=ticks)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig("docs/images/speed-up.png")

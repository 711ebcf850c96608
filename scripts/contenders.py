"""Runs mocona, DPccp and the peers on generated graphs and on workloads."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("MOCONA_SHARED", "../shared")).resolve()
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve()
RELEASE, SCRATCH = TARGET / "release", TARGET / "compare"


def output(*command: object) -> str:
    return subprocess.run(
        [*map(str, command)], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def lines(*command: object) -> list[dict]:
    return [json.loads(line) for line in output(*command).splitlines()]


def build() -> None:
    output("cargo", "build", "--release", "-p", "mocona-cli")
    output("cargo", "build", "--release", "--example", "join_graph", "--example", "textbook")


@dataclass(frozen=True)
class Graph:
    """A query from joingen.py."""

    shape: str
    tables: int
    seed: int

    @property
    def folder(self) -> Path:
        folder = SCRATCH / f"{self.shape}-{self.tables}-{self.seed}"
        if not folder.exists():
            options = ["--seed", self.seed, "--out", folder]
            output(sys.executable, SHARED / "peers/joingen.py", self.shape, self.tables, *options)
        return folder

    @property
    def file(self) -> Path:
        return self.folder / "graph.txt"


def plan(workload: Path, *options: object) -> list[dict]:
    """`mocona plan` on each query of a workload."""
    tables = ["--schema", workload / "schema.sql", "--stats", workload / "stats.json"]
    queries = sorted(workload.glob("queries/*.sql"))
    return lines(RELEASE / "mocona", "plan", "--format", "json", *tables, *options, *queries)


def join_graph(files: list[Path], *options: object) -> list[dict]:
    return lines(RELEASE / "examples/join_graph", *options, *files)


def textbook_ms(*options: object) -> float:
    return float(
        re.findall(r"optimize_ms (.*)", output(RELEASE / "examples/textbook", *options))[0]
    )


def dpccp(files: list[Path], runs: int) -> list[dict]:
    binary = SCRATCH / "dpccp"
    if not binary.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        output("rustc", "-O", "-o", binary, SHARED / "baseline/dpccp.rs")
    return lines(binary, "--runs", runs, *files)


def peer(name: str, workload: Path, *options: object) -> list[dict]:
    """A line for each query. One that timed out or failed has no `optimize_ms`."""
    return lines(sys.executable, SHARED / "peers/peers.py", workload, "--peer", name, *options)


def peak_megabytes(files: list[Path], *options: object) -> float:
    """The most memory that `join_graph` takes, by GNU time."""
    report = SCRATCH / "kilobytes"
    output("time", "-f", "%M", "-o", report, RELEASE / "examples/join_graph", *options, *files)
    return int(report.read_text()) / 1024

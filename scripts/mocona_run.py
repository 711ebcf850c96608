"""Runs SQL through `mocona run`, for the scripts that time it."""

import argparse
import json
import subprocess
from pathlib import Path


def add_binary_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mocona", default="target/release/mocona", help="the command to time")


def run(binary: str, script: Path, *options: object) -> list[dict]:
    """The line of JSON that each query of the script prints."""
    command = [binary, "run", "--format", "json", *map(str, options), str(script)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]

#!/usr/bin/env python3
"""Shows that each model in loom-tests can fail.

Usage: scripts/weaken.py [PART OF A MODEL'S NAME]

For each model, this breaks one line of the shipped code in a temporary copy, and runs the model.
It exits with 1 if a model still passes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GATE, QUEUE, SCHEDULER = (f"src/scheduler/{name}.rs" for name in ("gate", "queue", "mod"))
GOAL, IDENTITY, SLOT, TABLE = (f"src/memo/{name}.rs" for name in ("goal", "identity", "slot", "table"))

# The start of a model's name, the fault, the file, the text there, and what replaces it.
WEAKENINGS = [
    ("a_task_runs_only_after", "the count of awaited gates orders nothing", GATE,
     "awaited.fetch_sub(1, Ordering::AcqRel)", "awaited.fetch_sub(1, Ordering::Relaxed)"),
    ("a_task_that_waits_for_any", "a task waits for all gates", GATE,
     "AtomicI32::new(count as i32)", "AtomicI32::new(gates.len().max(count) as i32)"),
    ("no_wake_up_is_lost_when_a_gate", "a gate reads its list, then opens", GATE,
     "gate.0.swap(OPEN, Ordering::AcqRel);",
     "gate.0.fetch_or(0, Ordering::Acquire); gate.0.swap(OPEN, Ordering::AcqRel);"),
    ("no_wake_up_is_lost_when_a_task", "the publisher has no fence", QUEUE,
     "self.ready.push(task);\n        fence(Ordering::SeqCst);", "self.ready.push(task);"),
    ("every_search_ends", "a queued task is not counted as active", SCHEDULER,
     "self.active.fetch_add(1, Ordering::Relaxed);", ""),
    ("tasks_that_wait_in_a_cycle", "stalled tasks are counted one by one", SCHEDULER,
     "self.active.store(tasks.len() as u32, Ordering::SeqCst);\n"
     "        tasks.into_iter().for_each(|task| self.queue.push(task));",
     "tasks.into_iter().for_each(|task| self.spawn(task));"),
    ("stopping_sends_home", "closing wakes one sleeper", QUEUE, "notify_all", "notify_one"),
    ("stopping_ends_a_task", "a running worker ignores the stop", SCHEDULER,
     "if self.queue.is_closed() {", "if false {"),
    ("a_goal_has_one_owner", "a claim does not check what it replaced", GATE,
     "self.0.compare_exchange(OPEN, END, Ordering::Acquire, Ordering::Relaxed).is_ok()",
     "self.0.swap(END, Ordering::Acquire) != 0"),
    ("a_winner_never_gets_dearer", "a winner is compared, then stored", GOAL,
     "self.winner.try_update(Ordering::AcqRel, Ordering::Acquire, better)",
     "better(self.winner.load(Ordering::Acquire)).map(|w| self.winner.swap(w, Ordering::AcqRel))"),
    ("a_bound_never_falls", "a bound is overwritten", GOAL,
     "raised.max(bound.pack())", "bound.pack()"),
    ("the_last_of_a_crew", "leaving a crew orders nothing", GOAL,
     "members.fetch_sub(1, Ordering::AcqRel)", "members.fetch_sub(1, Ordering::Relaxed)"),
    ("a_goal_that_failed", "a failure stands for every limit", GOAL,
     "raised.max(bound.pack())", "if self.incumbent().is_some() { bound.pack() } else { u64::MAX }"),
    ("merges_around_a_ring", "merging ignores age", IDENTITY, "x.birth > y.birth", "true"),
    ("a_complete_group", "a group's state is overwritten", IDENTITY,
     "self.state.compare_exchange(GROWING, to, Ordering::AcqRel, Ordering::Acquire).is_ok()",
     "self.state.swap(to, Ordering::AcqRel) == GROWING"),
    ("a_read_of_a_slot", "a read has no fence", SLOT, "fence(Ordering::Acquire);", ""),
    ("two_inserts_of_one_key_agree_on", "losing a slot counts as winning it", TABLE,
     ".unwrap_or_else(|first| first)", ".unwrap_or(EMPTY)"),
    ("two_inserts_of_one_key_agree_while", "growth does not seal", TABLE,
     "fill(slot, SEALED)", "slot.load(Ordering::Acquire)"),
    ("a_key_is_found", "a level is retired before it is copied", TABLE,
     "self.level(shard, level + 1);",
     "self.level(shard, level + 1); shard.copied.fetch_or(1 << level, Ordering::Release);"),
    ("a_thread_paused", "an insert waits for growth to end", TABLE,
     "let kept = self.place(",
     "while shard.levels[shard.first_live() + 1].get().is_some() { std::thread::park() }\n"
     "let kept = self.place("),
]

# The copy is a workspace of loom-tests alone, which needs nothing of mocona but its source.
MANIFEST = """
[workspace]
members = ["loom-tests"]
resolver = "3"
lints = {}
package = { version = "0.0.0", edition = "2024" }

[profile.dev]
debug = false
package.loom.opt-level = 2
"""


def is_caught(copy, model, path, old, new):
    source = (ROOT / path).read_text()
    if source.count(old) != 1:
        sys.exit(f"{path} has {source.count(old)} places with `{old}`; update this script")
    target = ["--test", "paused"] if model == "a_thread_paused" else ["--lib"]
    test = ["cargo", "test", "--quiet", *target]
    (copy / path).write_text(source.replace(old, new))
    environment = {"CARGO_TARGET_DIR": str(ROOT / "target"), **os.environ}
    run = lambda *more: subprocess.run([*test, *more], cwd=copy, env=environment, capture_output=True)
    build = run("--no-run")
    if build.returncode != 0:
        sys.exit(build.stderr.decode())
    caught = run(model).returncode != 0
    (copy / path).write_text(source)
    return caught


def main():
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for part in ("src", "loom-tests"):
            shutil.copytree(ROOT / part, copy / part, copy_function=shutil.copy)
        shutil.copy(ROOT / "Cargo.lock", copy)
        (copy / "Cargo.toml").write_text(MANIFEST)
        for model, fault, *change in WEAKENINGS:
            if all(part in model for part in sys.argv[1:]):
                caught = is_caught(copy, model, *change)
                survivors += not caught
                print(f"{'fails' if caught else 'STILL PASSES'}: {model}..., when {fault}", flush=True)
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()

"""The workloads that are audited and reported, and how `roost eval` is run on them."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

# In the order of the tables.
POLICIES = (
    *("agent", "network", "packer", "fifo", "edf", "sjf", "backfill", "fair-share", "qssf", "tiresias", "gavel"),
    *("muri", "cuckoo", "hydra", "plan", "primal-dual", "sampling", "disc", "equal-shares", "halving"),
)
STOPPING = ("agent", "packer", "tiresias", "gavel")  # those that stop jobs, where they may

HIDDEN = "--run-times hidden"
SERVED = f"{HIDDEN} --max-wait 24h"  # as `roost serve` runs on a live cluster

Summary = dict[str, Any]  # one of the results of `roost eval --json`


@dataclass(frozen=True)
class Workload:
    traces: Path
    cluster: str
    profile: Path | None = None

    def flags(self) -> list[str]:
        profile = ["--profile", str(self.profile)] if self.profile else []
        return ["--trace", str(self.traces), "--cluster", self.cluster, *profile]


def benchmark(bench: Path, speeds: Path) -> dict[str, Workload]:
    """Name the parts of what benchmark.py cuts that are for reporting."""
    return {
        "test": Workload(bench / "test", "v100=2x8,p100=2x8,k80=2x8", speeds),
        "large": Workload(bench / "large", "v100=8x8,p100=8x8,k80=8x8", speeds),
        "logs/test": Workload(bench / "logs/test", "v100=16x8"),
        "thetagpu": Workload(bench / "sites/thetagpu.csv", "a100=24x8"),
        "theta": Workload(bench / "sites/theta.csv", "a100=36x1"),
        "ed69ec": Workload(speeds.parent / "traces/ed69ec.trace", "v100=3x4,p100=3x4,k80=3x4", speeds),
    }


def half_stoppable(workload: Workload, folder: Path) -> Workload:
    """Copy a folder of traces, with a restart of `never` for every second job."""
    folder.mkdir(parents=True)
    for trace in workload.traces.glob("*.csv"):
        header, *jobs = trace.read_text().splitlines()
        lines = [f"{header},restart", *(f"{job},{'never' * (i % 2)}" for i, job in enumerate(jobs))]
        (folder / trace.name).write_text("\n".join(lines) + "\n")
    return replace(workload, traces=folder)


def restart_flags(seconds: int | None) -> list[str]:
    return [] if seconds is None else ["--restart", f"{seconds}s"]


def schedules_of(workload: Workload, folder: Path, policy: str) -> Path:
    """Return where `--schedule FOLDER` put a policy's schedules: a folder, or one file for one trace."""
    return folder / policy if workload.traces.is_dir() else folder / policy / f"{workload.traces.stem}.csv"


def evaluate(policies: Sequence[str], flags: Sequence[str]) -> dict[str, Summary]:
    """Run the roost that is on PATH, and return each policy's results."""
    command = ["roost", "eval", "--json", "--policy", ",".join(policies), *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)}\n{done.stderr.strip()}")
    return {summary["policy"]: summary for summary in json.loads(done.stdout)["results"]}

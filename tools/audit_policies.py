#!/usr/bin/env python3
"""Have audit.py check the schedules of `roost eval`, and agree with its figures.

The drawn cases always run. Those of the benchmark run where it has been made.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import audit
import drawn
import workloads
from workloads import Summary, Workload

TOLERANCE = 1e-6  # of cost: schedule files round times to a millisecond
COUNTS = ("jobs", "deadlines", "late", "stops")


@dataclass(frozen=True)
class Case:
    workload: str
    flags: str = ""  # more flags for `roost eval`
    policies: Sequence[str] = workloads.POLICIES
    restart: int | None = None  # seconds, given to both Roost and the checker


CASES = (
    Case("drawn-mixed"),
    Case("drawn-mixed", "--max-wait 1h --estimate-error 0.5"),
    Case("drawn-log"),
    Case("drawn-log", "--max-wait 1h"),
    Case("drawn-mixed", restart=120),
    Case("drawn-mixed-half", "--estimate-error 0.5", workloads.STOPPING, restart=120),
    Case("drawn-log", workloads.SERVED, restart=120),
    Case("test"),
    Case("test", policies=["packer"], restart=120),
)


def verify(ours: Summary, workload: Workload, schedules: Path, restart: int | None = None) -> dict[str, float]:
    """Return the checker's scores of one policy, or exit if it refuses a schedule or Roost's figures."""
    policy, ours = ours["policy"], {"stops": 0} | ours
    theirs = audit.score(
        workload.traces,
        workloads.schedules_of(workload, schedules, policy),
        workload.cluster,
        workload.profile,
        restart,
    )
    for figure in (*COUNTS, "cost"):
        if not abs(ours[figure] - theirs[figure]) <= TOLERANCE:
            sys.exit(f"{policy}: {figure} is {ours[figure]} by roost eval, and {theirs[figure]} by the checker")
    return theirs


def run(case: Case, workload: Workload) -> None:
    flags = case.flags.split() + workloads.restart_flags(case.restart)
    print(case.workload, *flags, flush=True)
    with tempfile.TemporaryDirectory() as schedules:
        results = workloads.evaluate(case.policies, [*workload.flags(), *flags, "--schedule", schedules])
        for policy in case.policies:
            ours = results[policy]
            theirs = verify(ours, workload, Path(schedules), case.restart)
            print(
                f"  {policy:12} eval {ours['cost']:.6f}  audit {theirs['cost']:.6f}"
                f"  {theirs['jobs']} jobs, {theirs['paired']} paired, {theirs['stops']} stops"
            )
    if case.restart is not None and not any("stops" in summary for summary in results.values()):
        sys.exit("no policy stopped a job, so no stop was checked")


def main(bench: Path, speeds: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        made = {"drawn-mixed": drawn.mixed(Path(scratch)), "drawn-log": drawn.log(Path(scratch))}
        made["drawn-mixed-half"] = workloads.half_stoppable(made["drawn-mixed"], Path(scratch, "half"))
        known = made | workloads.benchmark(bench, speeds)
        for case in CASES:
            if case.workload in made or bench.exists():
                run(case, known[case.workload])
            else:
                print(f"{case.workload}: skipped, since {bench} is absent; `make benchmark` makes it")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bench", type=Path, required=True, help="the folder of the benchmark's episodes")
    parser.add_argument("--speeds", type=Path, required=True, help="Gavel's table")
    main(**vars(parser.parse_args()))

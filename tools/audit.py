#!/usr/bin/env python3
"""Check schedules against their traces, with none of the product's code, and score them.

  audit.py --cluster v100=2x8,p100=2x8,k80=2x8 [--profile TABLE] [--restart SECONDS] TRACES SCHEDULES

TRACES and SCHEDULES are two files, or two folders whose files have the same names.
It covers jobs of a fixed size on one GPU type at a time, alone or in pairs. Their speeds come
from a throughput table in Gavel's format, from a trace in Hydra's, or from a `duration` column.
A trace is CSV, or a .trace file in Gavel's format of seven fields.
With --restart a job may have several rows: each after its first does no work for that long,
though it holds its GPUs and slows its partner. A trace's `restart` column overrules it.
Prints the scores as JSON; exits 1 with the reason if a schedule could not have happened.
"""

import argparse
import collections
import csv
import gzip
import json
import math
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# By GPU type and job: "null" gives its steps a second alone, and a partner's key those of both.
Table = dict[str, dict[str, dict[str, Any]]]

JCT_WEIGHT = 0.25  # as in the cost that docs/gym.md defines
TIME_SLACK = 0.01  # seconds of rounding allowed in a schedule file
PLAIN = "a job given by its duration"  # does one step a second, and shares with nothing
MEANS = ("cost", "mean_jct", "longest_wait", "large_job_wait")


class Impossible(Exception):
    """A schedule breaks a rule of the cluster."""


@dataclass(eq=False)
class Job:
    name: str
    key: str  # its row in the throughput table
    size: int
    steps: float
    submit: float
    deadline: float
    pod: int = 1  # it takes a multiple of this many GPUs on each node
    restart: float | None = None  # seconds, if it has its own; infinite if it is never stopped
    stretches: list["Stretch"] = field(default_factory=list)

    @property
    def end(self) -> float:
        return self.stretches[-1].end

    @property
    def wait(self) -> float:
        """All the time for which it held no GPUs."""
        return self.end - self.submit - sum(s.end - s.start for s in self.stretches)


@dataclass(eq=False)
class Stretch:
    job: Job
    start: float
    end: float
    gpus: frozenset[str]
    others: list["Stretch"] = field(default_factory=list)  # those that overlap it on a GPU, by start

    @property
    def paired(self) -> bool:
        return any(min(self.end, other.end) - max(self.start, other.start) > TIME_SLACK for other in self.others)


def read_rows(path: Path) -> list[dict[str, str]]:
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def read_gavels_trace(path: Path) -> list[dict[str, str]]:
    rows = enumerate(line.split("\t") for line in path.read_text().splitlines())
    return [
        {"job": str(i), "model": model, "steps": steps, "submit": submit, "gpus": gpus, "deadline": ""}
        for i, (model, _, _, _, steps, submit, gpus) in rows
    ]


def read_trace(path: Path, cluster: dict[str, str], table: Table) -> tuple[dict[str, Job], Table]:
    rows = read_gavels_trace(path) if path.suffix == ".trace" else read_rows(path)
    if "norm_job_submit_time" in rows[0]:
        types = list(rows[0])[4:]
        table = {t.lower(): {r["job_name"]: {"null": 1 / float(r[t])} for r in rows} for t in types}
        jobs = [
            Job(r["job_name"], r["job_name"], 1, 1, float(r["norm_job_submit_time"]), float(r["ddl"])) for r in rows
        ]
    elif "duration" in rows[0]:
        kinds = set(cluster.values())
        if len(kinds) > 1:
            sys.exit("a trace of durations can be checked only on one GPU type")
        table = {kind + spread: {PLAIN: {"null": 1}} for kind in kinds for spread in ("", "_unconsolidated")}
        jobs = [
            Job(
                r["job"],
                PLAIN,
                int(r["gpus"]),
                float(r["duration"]),
                float(r["submit"]),
                float(r.get("deadline") or "inf"),
                int(r.get("pod_gpus") or 1),
            )
            for r in rows
        ]
    else:
        jobs = [
            Job(
                r["job"],
                f"('{r['model']}', {r['gpus']})",
                int(r["gpus"]),
                float(r["steps"]),
                float(r["submit"]),
                float(r["deadline"] or "inf"),
            )
            for r in rows
        ]
    for job, row in zip(jobs, rows, strict=True):
        if row.get("restart"):
            job.restart = float(row["restart"].replace("never", "inf"))
    return {job.name: job for job in jobs}, table


def read_cluster(spec: str) -> dict[str, str]:
    """Map each GPU, named NODE:INDEX, to its type."""
    gpus = {}
    for pool in spec.lower().split(","):
        kind, shape = pool.split("=")
        nodes, each = map(int, shape.split("x"))
        gpus.update({f"{kind}-{n}:{i}": kind for n in range(nodes) for i in range(each)})
    return gpus


def read_schedule(path: Path, jobs: dict[str, Job], cluster: dict[str, str]) -> None:
    """Give each job its stretches, and each stretch those that overlap it."""
    rows = read_rows(path)
    if {row["job"] for row in rows} != jobs.keys():
        raise Impossible("the schedule does not hold exactly the trace's jobs")
    stretches = [
        Stretch(jobs[r["job"]], float(r["start"]), float(r["end"]), frozenset(r["gpus"].lower().split())) for r in rows
    ]
    holders: dict[str, list[Stretch]] = collections.defaultdict(list)
    for s in sorted(stretches, key=lambda s: (s.start, s.end)):
        job, on_nodes = s.job, collections.Counter(gpu.split(":")[0] for gpu in s.gpus)
        if len(s.gpus) != job.size or not s.gpus <= cluster.keys() or any(n % job.pod for n in on_nodes.values()):
            raise Impossible(f"{job.name} asks for {job.size} GPUs and holds {sorted(s.gpus)}")
        if not -math.inf < s.start <= s.end < math.inf:
            raise Impossible(f"{job.name} runs from {s.start} to {s.end}")
        if s.start < (job.end if job.stretches else job.submit) - TIME_SLACK:
            raise Impossible(f"{job.name} starts before it is submitted, or while it runs")
        job.stretches.append(s)
        for gpu in s.gpus:
            holders[gpu] = [other for other in holders[gpu] if other.end > s.start and other.job is not job]
            for other in holders[gpu]:
                if other not in s.others:
                    s.others.append(other)
                    other.others.append(s)
            holders[gpu].append(s)


def work(s: Stretch, idle: float, cluster: dict[str, str], table: Table) -> tuple[float, float]:
    """Return the steps done in a stretch whose first seconds are idle, and the rounding allowed."""
    job, kinds = s.job, {cluster[gpu] for gpu in s.gpus}
    if len(kinds) > 1:
        raise Impossible(f"{job.name} mixes GPU types")
    spread = len({gpu.split(":")[0] for gpu in s.gpus}) > 1
    speeds = table[kinds.pop() + "_unconsolidated" * spread].get(job.key, {})
    alone = speeds.get("null", 0)
    if alone <= 0:
        raise Impossible(f"{job.name} cannot run on {sorted(s.gpus)}")
    ready = min(s.start + idle, s.end)
    done, free_from = alone * (s.end - ready), s.start
    for other in sorted(s.others, key=lambda other: other.start):
        begin, finish = max(s.start, other.start), min(s.end, other.end)
        if finish - begin <= TIME_SLACK:
            continue
        if other.gpus != s.gpus or begin < free_from - TIME_SLACK:
            raise Impossible(f"{job.name} and {other.job.name} overbook {sorted(s.gpus & other.gpus)}")
        paired = speeds.get(other.job.key, [0])[0]
        if paired <= 0:
            raise Impossible(f"{job.name} and {other.job.name} cannot share a GPU")
        done -= (alone - min(paired, alone)) * max(finish - max(begin, ready), 0)
        free_from = finish
    return done, alone * TIME_SLACK * (2 + len(s.others))


def ideal_time(job: Job, node_sizes: dict[str, int], table: Table) -> float:
    rows = (table[kind + "_unconsolidated" * (job.size > size)] for kind, size in node_sizes.items())
    return job.steps / max(float(row.get(job.key, {}).get("null", 0)) for row in rows)


def audit(
    trace: Path, schedule: Path, cluster: dict[str, str], table: Table, restart: float | None
) -> dict[str, float]:
    named, table = read_trace(trace, cluster, table)
    read_schedule(schedule, named, cluster)
    jobs = list(named.values())
    for job in jobs:
        pause = next(seconds for seconds in (job.restart, restart, math.inf) if seconds is not None)
        if pause == math.inf and len(job.stretches) > 1:
            raise Impossible(f"{job.name} is stopped, though neither its trace nor --restart allows that")
        parts = [work(s, pause if i else 0, cluster, table) for i, s in enumerate(job.stretches)]
        done, slack = map(sum, zip(*parts, strict=True))
        if abs(done - job.steps) > slack:
            raise Impossible(f"{job.name} did {done:.3f} of {job.steps:.3f} steps")
    node_sizes = {kind: int(gpu.split(":")[1]) + 1 for gpu, kind in cluster.items()}
    ideal = sum(ideal_time(job, node_sizes, table) for job in jobs)
    jct = sum(job.end - job.submit for job in jobs)
    late = [job.end - job.deadline for job in jobs if job.end > job.deadline + TIME_SLACK]
    large = [job.wait for job in jobs if job.size >= 8]
    return {
        "jobs": len(jobs),
        "deadlines": sum(job.deadline < math.inf for job in jobs),
        "late": len(late),
        "tardiness": sum(late),
        "stops": sum(len(job.stretches) - 1 for job in jobs),
        "paired": sum(any(s.paired for s in job.stretches) for job in jobs),
        "mean_jct": jct / len(jobs),
        "longest_wait": max(job.wait for job in jobs),
        "large_job_wait": sum(large) / max(len(large), 1),
        "cost": len(late) / len(jobs) + JCT_WEIGHT * (jct / ideal - 1),
    }


def score_each(
    traces: Path, schedules: Path, cluster: str, profile: Path | None, restart: float | None = None
) -> list[dict[str, float]]:
    """Check and score each episode. Large jobs are those of 8 GPUs or more."""
    table = {}
    if profile:
        data = profile.read_bytes()
        table = json.loads(gzip.decompress(data) if profile.suffix == ".gz" else data)
    pairs = (
        [(t, schedules / t.name) for t in sorted(traces.glob("*.csv"))] if traces.is_dir() else [(traces, schedules)]
    )
    if not pairs:
        sys.exit(f"{traces} holds no .csv file")
    episodes = []
    for trace, schedule in pairs:
        try:
            episodes.append(audit(trace, schedule, read_cluster(cluster), table, restart))
        except (Impossible, FileNotFoundError) as reason:
            sys.exit(f"{schedule.parent.name}/{schedule.name}: {reason}")
    return episodes


def score(
    traces: Path, schedules: Path, cluster: str, profile: Path | None, restart: float | None = None
) -> dict[str, float]:
    """Sum the counts over episodes, and average the rest."""
    episodes = score_each(traces, schedules, cluster, profile, restart)
    total = {key: sum(episode[key] for episode in episodes) for key in episodes[0]}
    return total | {key: total[key] / len(episodes) for key in MEANS} | {"episodes": len(episodes)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cluster", required=True)
    parser.add_argument("--profile", type=Path)
    parser.add_argument("--restart", type=float)
    parser.add_argument("traces", type=Path)
    parser.add_argument("schedules", type=Path)
    print(json.dumps(score(**vars(parser.parse_args()))))

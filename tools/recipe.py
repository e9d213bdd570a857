"""The recipe that cuts the benchmark from public files, byte for byte the same every time."""

import collections
import csv
import datetime
import json
import math
import random
from collections.abc import Callable, Iterable
from pathlib import Path

Read = Callable[[str, str], str]  # a public file's text, from its repository and path
GAVEL, SIA, LUMOS = "stanford-futuredata/gavel", "siasosp23/artifacts", "DIR-LAB/lumos"
SPEEDS = "scheduler/simulation_throughputs.json"
PHILLY = "sia-simulator/traces/philly.csv"
TYPES = ("v100", "p100", "k80")  # all that Gavel measured
# Philly's tenants. No tenant is in both, so a test shows whether training carries over to other people's jobs.
TRAIN = ("0e4a51", "103959", "11cb48", "6c71a0", "ed69ec", "ee9e8c")
TEST = ("b436b2", "7f04ca")
DAY = 86400
NODE = 8  # GPUs on a node: the largest gang that Gavel measured
SINCE = 1672500000  # the last day of 2022: the logs are of 2023, with a few jobs submitted before it


def save(path: Path, header: str, rows: Iterable[list[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def episodes(
    read: Read, folder: Path, tenants: tuple[str, ...], draw: int, count: int, size: int, nodes: int, seed: int
) -> None:
    """Runs of consecutive jobs, clipped, stretched to a load, and given drawn deadlines."""
    table = json.loads(read(GAVEL, SPEEDS))
    best = {key: max(table[t][key]["null"] for t in TYPES) for key in table["v100"]}
    capacity = NODE * nodes * sum(table[t][key]["null"] / best[key] for t in TYPES for key in best) / len(best)
    traces = []
    for name in tenants:
        rows = [line.split("\t") for line in read(GAVEL, f"scheduler/traces/msr/seed={draw}/{name}.trace").splitlines()]
        jobs = [(r[0], int(r[6]), float(r[4]), float(r[5]), best.get(f"('{r[0]}', {r[6]})", 0)) for r in rows]
        traces.append([job for job in jobs if job[4]])
    rng = random.Random(seed)
    for episode in range(count):
        trace = rng.choice(traces)
        first = rng.randrange(len(trace) - size)
        window = trace[first : first + size]
        steps = [round(min(max(s, 60 * speed), 48 * 3600 * speed)) for _, _, s, _, speed in window]
        demand = sum(n / job[4] * job[1] for n, job in zip(steps, window, strict=True))
        stretch = demand / capacity / rng.uniform(0.7, 1.3) / (window[-1][3] - window[0][3] + 1)
        out: list[list[object]] = []
        for i, ((model, gpus, _, at, speed), n) in enumerate(zip(window, steps, strict=True)):
            submit = round((at - window[0][3]) * stretch)
            deadline = round(submit + n / speed * rng.uniform(1.2, 4) + 600)
            out.append([f"j{i}", submit, model, gpus, n, "" if rng.random() < 0.3 else deadline])
        save(folder / f"{episode:03}.csv", "job,submit,model,gpus,steps,deadline", out)


def logs(read: Read, folder: Path, tenants: tuple[str, ...], count: int, seed: int) -> None:
    """Three real weeks of two to four tenants, laid over each other for 128 GPUs. No time is clipped or stretched."""
    span, capacity, log = 21 * DAY, 128, collections.defaultdict(list)
    for row in csv.DictReader(read(SIA, PHILLY).splitlines()):
        at = datetime.datetime.fromisoformat(row["timestamp"] + "+00:00").timestamp()
        gpus = int(row["num_gpus"])
        gpus = gpus if gpus <= NODE else math.ceil(gpus / NODE) * NODE
        if gpus <= capacity // 2:
            log[row["cluster"]].append((int(at), gpus, max(round(float(row["duration"])), 1)))
    for jobs in log.values():
        jobs.sort()
    rng, episode = random.Random(seed), 0
    while episode < count:
        rows = []
        for name in rng.sample(tenants, rng.randint(2, 4)):
            first = rng.randrange(log[name][0][0] // DAY, (log[name][-1][0] - span) // DAY) * DAY
            rows += [(at - first, name, gpus, run) for at, gpus, run in log[name] if first <= at < first + span]
        if 0.8 <= sum(gpus * run for _, _, gpus, run in rows) / (capacity * span) <= 1.1 and 1000 <= len(rows) <= 8000:
            rows.sort(key=lambda row: row[0])
            save(
                folder / f"{episode:03}.csv",
                "job,submit,account,gpus,pod_gpus,duration",
                ([f"j{i}", at, name, gpus, min(gpus, NODE), run] for i, (at, name, gpus, run) in enumerate(rows)),
            )
            episode += 1


def site(read: Read, folder: Path, name: str, nodes_in_one: int, gpus_on_each: int, since: int) -> None:
    """One machine's whole log, with its users, time limits and real starts."""
    rows = [
        r
        for r in csv.DictReader(read(LUMOS, f"lumos-site/data/data_{name}.csv").splitlines())
        if float(r["run_time"]) >= 1 and float(r["submit_time"]) >= since
    ]
    rows.sort(key=lambda r: float(r["submit_time"]))
    users: dict[str, int] = {}
    accounts: dict[str, int] = {}
    out: list[list[object]] = []
    for i, r in enumerate(rows):
        submit = round(float(r["submit_time"]) - float(rows[0]["submit_time"]))
        out.append(
            [
                f"j{i}",
                submit,
                f"p{accounts.setdefault(r['project'], len(accounts))}",
                math.ceil(float(r["node_num"]) / nodes_in_one) * gpus_on_each,
                gpus_on_each,
                round(float(r["run_time"])),
                f"u{users.setdefault(r['user'], len(users))}",
                round(float(r["wall_time"])),
                submit + round(float(r["wait_time"])),
            ]
        )
    save(folder / f"{name}.csv", "job,submit,account,gpus,pod_gpus,duration,user,limit,start", out)


def cut(read: Read, out: Path) -> None:
    episodes(read, out / "train", TRAIN, draw=0, count=600, size=200, nodes=2, seed=1)
    episodes(read, out / "valid", TRAIN, draw=1, count=50, size=200, nodes=2, seed=2)
    episodes(read, out / "test", TEST, draw=0, count=100, size=200, nodes=2, seed=3)
    episodes(read, out / "large", TEST, draw=0, count=20, size=750, nodes=8, seed=4)
    logs(read, out / "logs/train", TRAIN, count=120, seed=11)
    logs(read, out / "logs/valid", TRAIN, count=30, seed=12)
    logs(read, out / "logs/test", (*TEST, "2869ce", "e13805"), count=40, seed=13)
    site(read, out / "sites", "thetagpu", nodes_in_one=1, gpus_on_each=8, since=SINCE)
    site(read, out / "sites", "theta", nodes_in_one=128, gpus_on_each=1, since=SINCE)

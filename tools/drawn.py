"""Made-up workloads in the formats that audit.py reads, so that an audit needs no data.

They are drawn to reach the rules that a schedule could break, and resemble no real cluster.
"""

import json
import random
from pathlib import Path

from audit import Table
from recipe import save
from workloads import Workload

TYPES = ("v100", "p100", "k80")
MODELS = tuple(f"model {letter}" for letter in "abcdef")
SIZES = (1, 1, 1, 1, 2, 2, 4, 8)  # mostly small, as in real logs; 8 has to spread over the nodes of `mixed`
# Enough for queues, pairs and late jobs under every policy, in a few seconds for all of them.
EPISODES, JOBS = 3, 80
# Mean seconds between submissions. It overloads both clusters a little, so that jobs wait and a guard has work.
GAP = 400


def key(model: str, gpus: int) -> str:
    return f"('{model}', {gpus})"


def speeds(rng: random.Random) -> Table:
    """Draw a table in Gavel's format, in which one model cannot run on one type and some pairs cannot share."""
    table: Table = {}
    for rank, kind in enumerate(TYPES, start=1):
        alone = {(m, n): rng.uniform(1, 3) / rank * n**0.9 for m in MODELS for n in sorted(set(SIZES))}
        if kind == TYPES[-1]:
            alone |= {(MODELS[0], n): 0 for n in SIZES}
        table[kind] = {key(*job): {"null": speed} for job, speed in alone.items()}
        table[f"{kind}_unconsolidated"] = {
            key(m, n): {"null": speed * (0.7 if n > 1 else 1)} for (m, n), speed in alone.items()
        }
        for i, a in enumerate(MODELS):
            for b in MODELS[i:]:
                keeps_a = rng.choice((0, 0.6, 0.8, 0.95))
                keeps_b = keeps_a if a == b or keeps_a == 0 else rng.uniform(0.5, 1)
                together = [alone[a, 1] * keeps_a, alone[b, 1] * keeps_b]
                table[kind][key(a, 1)][key(b, 1)] = together
                table[kind][key(b, 1)][key(a, 1)] = together[::-1]
    return table


def arrivals(rng: random.Random) -> list[tuple[str, int, int, int]]:
    """Draw each job's name, submission, size and seconds of work."""
    submits = sorted(rng.randrange(JOBS * GAP) for _ in range(JOBS))
    return [(f"j{i}", at, rng.choice(SIZES), round(rng.lognormvariate(7.5, 1))) for i, at in enumerate(submits)]


def mixed(folder: Path) -> Workload:
    """Write jobs with models and deadlines, for three GPU types."""
    rng = random.Random(1)
    table, profile = speeds(rng), folder / "speeds.json"
    for episode in range(EPISODES):
        rows: list[list[object]] = []
        for name, submit, gpus, seconds in arrivals(rng):
            model = rng.choice(MODELS)
            steps = round(seconds * table[TYPES[0]][key(model, gpus)]["null"])
            rows.append([name, submit, model, gpus, steps, rng.choice(("", submit + 3 * seconds))])
        save(folder / f"mixed/{episode}.csv", "job,submit,model,gpus,steps,deadline", rows)
    profile.write_text(json.dumps(table))
    return Workload(folder / "mixed", ",".join(f"{kind}=2x4" for kind in TYPES), profile)


def log(folder: Path) -> Workload:
    """Write one log of jobs with durations, users, limits and starts, as a site keeps it."""
    rng = random.Random(2)
    rows: list[list[object]] = []
    for name, submit, gpus, seconds in arrivals(rng):
        user, limit, start = rng.randrange(6), seconds * rng.randint(1, 5), submit + gpus * GAP
        rows.append([name, submit, f"p{user // 2}", gpus, min(gpus, 4), seconds, f"u{user}", limit, start])
    save(folder / "log.csv", "job,submit,account,gpus,pod_gpus,duration,user,limit,start", rows)
    return Workload(folder / "log.csv", "a100=3x4")

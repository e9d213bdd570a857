"""Time Roost's A3C and Stable-Baselines3's PPO to the same validation cost.

The learners run one after another, on the same cores and episodes, and train the same network.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from roost_gym import RoostError
from roost_gym.sb3 import CandidatePolicy, RoostVecEnv

ENVIRONMENTS = 64
LEARNING_RATE = 3e-3  # at the start; it falls in a line to zero, as Roost's does
# The best of five settings on the validation episodes. A short horizon suits rewards that come with their cause.
PPO_SETTINGS: dict[str, Any] = {"n_steps": 32, "batch_size": 512, "n_epochs": 3, "gamma": 0.9, "gae_lambda": 0.5}
VALIDATIONS = 20  # of PPO, evenly spaced


@dataclass(frozen=True)
class Point:
    """One validation: when, after how many steps, and the cost of the network's first choices."""

    seconds: float
    steps: int
    cost: float


@dataclass(frozen=True)
class Run:
    learner: str
    curve: list[Point]
    cores_used: float  # CPU time over wall-clock time, which shows a busy machine

    def best(self) -> float:
        return min(point.cost for point in self.curve)

    def seconds_to(self, cost: float) -> float | None:
        return next((point.seconds for point in self.curve if point.cost <= cost), None)


def roost(command: str, **flags: object) -> str:
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
    done = subprocess.run(["roost", command, *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise RoostError(done.stderr.strip())
    return done.stdout


def validate(args: argparse.Namespace, policy: str, checkpoint: Path | None = None) -> float:
    workload = {"trace": args.valid, "cluster": args.cluster, "profile": args.profile}
    output = roost("eval", json=True, policy=policy, checkpoint=checkpoint, **workload)
    return float(json.loads(output)["results"][0]["cost"])


def core_meter() -> Callable[[], float]:
    """Return a function that tells how many cores this process and its ended children have used since."""
    cpu, began = sum(os.times()[:4]), time.monotonic()
    return lambda: (sum(os.times()[:4]) - cpu) / (time.monotonic() - began)


def run_a3c(args: argparse.Namespace, folder: Path, *, warm_start: bool) -> Run:
    metrics, cores_used = folder / "metrics.csv", core_meter()
    roost(
        "train",
        algo="a3c",
        trace=args.trace,
        valid=args.valid,
        cluster=args.cluster,
        profile=args.profile,
        seed=args.seed,
        time=f"{args.time}s",
        workers=args.cores,
        warm_start=None if warm_start else 0,
        out=folder / "a3c.safetensors",
        metrics=metrics,
    )
    rows = csv.DictReader(metrics.read_text().splitlines())
    curve = [Point(float(row["seconds"]), int(row["steps"]), float(row["valid_cost"])) for row in rows]
    return Run(f"Roost A3C, {'warm start' if warm_start else 'no warm start'}", curve, cores_used())


def run_ppo(args: argparse.Namespace, folder: Path) -> Run:
    """Only snapshots are taken on the clock. They are validated afterwards."""
    torch.set_num_threads(args.cores)
    cores_used = core_meter()
    envs = RoostVecEnv(ENVIRONMENTS, trace=args.trace, cluster=args.cluster, profile=args.profile)
    seconds = 0.0
    model = PPO(
        CandidatePolicy,
        VecNormalize(envs, norm_obs=False, gamma=PPO_SETTINGS["gamma"]),
        policy_kwargs={"task": envs.task},
        learning_rate=lambda _: LEARNING_RATE * (1 - seconds / args.time),
        seed=args.seed,
        device="cpu",
        **PPO_SETTINGS,
    )
    assert isinstance(model.policy, CandidatePolicy)
    snapshots: list[tuple[float, int, Path]] = []
    began = time.monotonic()
    while seconds < args.time:
        model.learn(1, reset_num_timesteps=False)  # one rollout and its updates
        seconds = time.monotonic() - began
        if seconds >= args.time * min((len(snapshots) + 1) / VALIDATIONS, 1):
            path = folder / f"ppo-{len(snapshots)}.safetensors"
            model.policy.network.save(path)
            snapshots.append((seconds, model.num_timesteps, path))
    envs.close()
    used = cores_used()
    curve = [Point(when, steps, validate(args, "network", path)) for when, steps, path in snapshots]
    return Run("Stable-Baselines3 PPO", curve, used)


def table(runs: Sequence[Run], packer_cost: float) -> str:
    """Return Markdown. The first target is the lowest cost that every learner reached."""
    targets = {"all reach": max(run.best() for run in runs), "packer": packer_cost}
    times = [f"Time to {cost:.3f} ({name})" for name, cost in targets.items()]
    rows = [["Learner", *times, "Best cost", "Steps a second", "Cores used"]]
    rows.append(["---"] * len(rows[0]))
    for run in runs:
        last = run.curve[-1]
        reached = [run.seconds_to(cost) for cost in targets.values()]
        times = [f"not in {last.seconds:.0f} s" if seconds is None else f"{seconds:.1f} s" for seconds in reached]
        rate = last.steps / last.seconds
        rows.append([run.learner, *times, f"{run.best():.3f}", f"{rate:,.0f}", f"{run.cores_used:.2f}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


NOTES = """
Roost's steps include those of its branched rollouts, which the network plays but does not learn from one by one;
PPO learns from every step. The warm start imitates the packer; PPO has none.
Roost's times include its validations, and PPO's do not. Neither includes reading the traces.
Each time is that of the first validation at or below the cost, in one run with one seed."""


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", required=True, help="folder of training episodes")
    parser.add_argument("--valid", required=True, help="folder of validation episodes")
    parser.add_argument("--cluster", help="as in roost train")
    parser.add_argument("--profile", help="as in roost train")
    parser.add_argument("--time", type=float, default=45, help="seconds for each of the three runs (default 45)")
    parser.add_argument("--cores", type=int, default=1, help="default 1, as PPO makes little use of a second")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(arguments)
    if not (args.time > 0 and 1 <= args.cores <= (os.cpu_count() or 1)):
        parser.error(f"--time must be above 0, and --cores between 1 and {os.cpu_count()}")
    return args


def main(arguments: Sequence[str] | None = None) -> None:
    args = parse_arguments(arguments)
    if sys.platform == "linux":  # children inherit it
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-args.cores :])
    else:
        print("note: only Linux can hold the learners to the same cores", file=sys.stderr)
    packer_cost = validate(args, "packer")
    print(f"three runs of {args.time:g} s each, on {args.cores} of {os.cpu_count()} cores", file=sys.stderr)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = [run_a3c(args, folder, warm_start=True), run_a3c(args, folder, warm_start=False), run_ppo(args, folder)]
    print(table(runs, packer_cost))
    print(NOTES)


if __name__ == "__main__":
    try:
        main()
    except (RoostError, OSError) as error:
        sys.exit(str(error))

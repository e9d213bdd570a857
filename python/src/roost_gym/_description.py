"""What an observation stands for, and what an episode came to, by name."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Candidate:
    """What one action does.

    Attributes:
        job: The job that it starts, moves or relieves of a partner; None if it waits.
        gpus: Where the job starts, each as NODE:INDEX. Empty if the job stays where it runs.
        stops: The running jobs that it stops first. The job is among them if it moves or changes size.
        run_time: The seconds for which the job is expected to run from now, with any restart.
    """

    job: str | None
    gpus: tuple[str, ...]
    stops: tuple[str, ...]
    run_time: float


@dataclass(frozen=True)
class Description:
    """The latest observation of one environment.

    Attributes:
        now: The time, in seconds on the trace's clock.
        candidates: One for each row that the mask allows, in order.
        down: The nodes that have no GPU available.
        stuck: Why the episode was truncated, if that was because it could never end.
    """

    now: float
    candidates: tuple[Candidate, ...]
    down: tuple[str, ...]
    stuck: str | None


@dataclass(frozen=True)
class Result:
    """An episode that has run to its end. Times are in seconds, and energy in joules.

    Attributes:
        metrics: The cost, mean JCT, bounded slowdown and so on, by name.
        schedule: A row for each stretch of each job: its `job`, `start`, `end` and `gpus`, and more.
    """

    metrics: dict[str, float]
    schedule: list[dict[str, Any]]


def parse_result(line: bytes) -> Result | None:
    given = json.loads(line)
    return Result(given["metrics"], given["schedule"]) if given else None


def parse(line: bytes) -> Description:
    given = json.loads(line)
    candidates = tuple(
        Candidate(c.get("job"), tuple(c.get("gpus", ())), tuple(c.get("stops", ())), float(c.get("run_time", 0)))
        for c in given["candidates"]
    )
    return Description(float(given["now"]), candidates, tuple(given["down"]), given.get("stuck"))

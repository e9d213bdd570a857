"""Any callable in the table of `roost eval`."""

import json
import logging
import math
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from roost_gym._env import RoostEnv
from roost_gym._policy import Policy, scores_of
from roost_gym._process import RoostError, spell

# The flags of `roost eval` that `roost gym` lacks, and the arguments of an environment that it lacks.
_OF_EVAL = (
    *("policy", "checkpoint", "min_confidence", "look_ahead", "report", "schedule"),
    *("token", "token_file", "ca_file"),
)
_OF_ENV = ("raw_state", "max_jobs", "all_features", "wait", "timeout")


@dataclass(frozen=True)
class Evaluation:
    """What `roost eval` found. Print it for the table.

    Attributes:
        results: The figures of each policy by its name, as `roost eval --json` has them.
        table: The text that `roost eval` prints.
    """

    results: dict[str, dict[str, Any]]
    table: str

    def __str__(self) -> str:
        return self.table


def evaluate(
    policies: Policy | Mapping[str, Policy],
    *,
    wrapper: Callable[[RoostEnv], gymnasium.Env[Any, Any]] | None = None,
    binary: str | os.PathLike[str] = "roost",
    episodes: int = 50,
    **flags: Any,
) -> Evaluation:
    """Play every episode with each policy, and set the results beside those of the built-in ones.

    Args:
        policies: Callables by name. One alone is named "mine". They play the episodes in order, one at a time.
            Their info lacks the "cost", which knows the jobs' true lengths.
        wrapper: Wraps the environment as in training. Rewards that it replaces do not change the cost.
        flags: The arguments of `RoostEnv` and the flags of `roost eval`, such as `raw_state=True`,
            `policy=["packer", "sjf"]` or `report="report.html"`. Episodes are played whole, whatever `max_steps` is.
    """
    named = policies if isinstance(policies, Mapping) else {"mine": policies}
    flags |= {"episodes": episodes, "max_steps": None}
    with _Recorder(binary, {name: value for name, value in flags.items() if name not in _OF_EVAL}) as env:
        wrapped = wrapper(env) if wrapper else env
        choices = [
            {"policy": name, "episodes": [env.play(wrapped, policy, i) for i in range(len(env.episodes))]}
            for name, policy in named.items()
        ]
    flags = {name: value for name, value in flags.items() if name not in _OF_ENV} | env.task.weights()
    with tempfile.TemporaryDirectory() as folder:
        played, table = Path(folder, "choices.json"), Path(folder, "table.txt")
        played.write_text(json.dumps(choices))
        arguments = spell(flags | {"json": True, "choices": played, "table": table})
        done = subprocess.run([binary, "eval", *arguments], capture_output=True, encoding="utf-8", check=False)
        if done.returncode != 0:
            raise RoostError(f"roost eval exited with status {done.returncode}\n{done.stderr}".strip())
        for note in done.stderr.splitlines():
            if note not in env._batch.notes:
                logging.getLogger("roost_gym").warning(note)
        results = json.loads(done.stdout)["results"]
        return Evaluation({result["policy"]: result for result in results}, table.read_text("utf-8"))


class _Recorder(RoostEnv):
    """Notes the steps of an episode, beneath any wrapper, for `roost eval --choices` to repeat."""

    def __init__(self, binary: str | os.PathLike[str], arguments: Mapping[str, Any]) -> None:
        super().__init__(binary=binary, **arguments)
        self._usual_wait: float = arguments.get("wait") or 0
        self._steps: dict[str, list[float]] = {"actions": [], "waits": []}

    def step(
        self, action: np.int64 | int, *, wait: float | None = None
    ) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        outcome = super().step(action, wait=wait)
        seconds = float(wait or self._usual_wait)
        self._steps["actions"].append(np.asarray(action).item())
        self._steps["waits"].append(-1 if seconds == math.inf else seconds)
        return outcome

    def play(self, wrapped: gymnasium.Env[Any, Any], policy: Policy, episode: int) -> dict[str, list[float]]:
        self._steps = {"actions": [], "waits": []}
        (observation, info), over = wrapped.reset(options={"episode": episode}), False
        while not over:
            action = policy(observation, {key: value for key, value in info.items() if key != "cost"})
            if wrapped.action_space == self.action_space:
                mask = self.action_masks()
                action = scores_of(action, int(mask.sum()), len(mask)).argmax()
            observation, _, terminated, truncated, info = wrapped.step(action)
            over = terminated or truncated
        if not self._batch.over()[0]:
            raise ValueError(f"wrapper: it cut {self.episodes[episode]} short, and only whole episodes have a cost")
        return self._steps

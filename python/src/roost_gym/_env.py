"""One environment."""

import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from roost_gym._batch import Batch, check_options, check_render_mode
from roost_gym._description import Description, Result


class RoostEnv(gymnasium.Env[Any, np.int64]):
    """Jobs arrive at a GPU cluster, and each step starts one of them, perhaps in place of others, or waits.

    An observation has a row for each action. A candidate's row holds its `task.features` and then a 1;
    the rows after the last candidate are zero. With n candidates, action a takes candidate a mod n.
    An episode's rewards add up to minus its cost.

    Args:
        binary: The `roost` program, as a path or a name on PATH.
        timeout: Seconds to wait for any one answer, the loading of the workload included.
        wait: Seconds after which a wait ends, if no event comes first; `math.inf` for no limit.
            By default it ends when the packer's would, or at the next event if the packer would not wait.
        raw_state: Make the observation a dict: those rows as "features", and arrays of the jobs, nodes, GPUs and
            candidates. `max_jobs` sets the rows for jobs. An episode's last info then has its "result".
        flags: Those of `roost gym`, such as `trace="jobs.csv"`, `restart="2m"` or `all_features=True`.

    Attributes:
        task: The features' names and the objective, from which to build a network.
        columns: For each array of an observation whose columns differ in kind, their names.
        episodes: The names of the workload's episodes.
        pid: The process ID of the `roost` program.
    """

    def __init__(
        self,
        *,
        binary: str | os.PathLike[str] = "roost",
        timeout: float | None = 120,
        wait: float | None = None,
        raw_state: bool = False,
        render_mode: str | None = None,
        **flags: object,
    ) -> None:
        check_render_mode(render_mode)
        self._batch = batch = Batch(1, binary, timeout, wait, flags | {"raw_state": raw_state or None}, batched=False)
        self.columns = batch.columns
        self.task, self.episodes, self.pid = batch.task, batch.episodes, batch.process.pid
        self.observation_space, self.action_space = batch.observation_space, batch.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start a random episode, or with `options={"episode": i}` the i-th as `roost eval` plays it."""
        super().reset(seed=seed)
        self._batch.plan_reset(0, self.np_random, check_options(options, "episode").get("episode"))
        self._batch.run()
        return self._batch.observations(), self._info()

    def step(
        self, action: np.int64 | int, *, wait: float | None = None
    ) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action. If it waits, `wait` stands in for the environment's own."""
        if self._batch.over()[0]:
            raise ResetNeeded("the episode is over: call reset")
        self._batch.plan_steps(action, wait)
        self._batch.run()
        outcome = self._batch.outcomes[0]
        reward, terminated, truncated = outcome["reward"], outcome["terminated"], outcome["truncated"]
        info = self._info()
        if terminated and (ends := self._batch.ends()) is not None:
            info["result"] = ends[0]
        return self._batch.observations(), float(reward), bool(terminated), bool(truncated), info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return which actions are candidates."""
        return np.asarray(self._batch.masks()[0])

    def describe(self) -> Description:
        """Return the time, the nodes that are down, and each candidate's job, GPUs and stops."""
        return self._batch.describe()[0]

    def result(self) -> Result | None:
        """Return the episode's schedule and metrics, or None unless it has terminated."""
        return self._batch.results(self._batch.started)[0]

    def close(self) -> None:
        self._batch.process.close()

    def _info(self) -> dict[str, Any]:
        return {key: values.item() for key, values in self._batch.infos().items()}

"""Many environments, stepped by one message."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from roost_gym._batch import Batch, check_options, check_render_mode
from roost_gym._description import Description, Result


class RoostVectorEnv(VectorEnv[Any, NDArray[np.int64], NDArray[Any]]):
    """`num_envs` of `RoostEnv` in one process, with its arguments and attributes.

    It behaves as Gymnasium's `SyncVectorEnv` over them would: the step after an
    episode's last ignores its action, and starts the next episode.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        binary: str | os.PathLike[str] = "roost",
        timeout: float | None = 120,
        wait: ArrayLike | None = None,
        raw_state: bool = False,
        render_mode: str | None = None,
        **flags: object,
    ) -> None:
        check_render_mode(render_mode)
        self._batch = batch = Batch(num_envs, binary, timeout, wait, flags | {"raw_state": raw_state or None})
        self.columns = batch.columns
        self.task, self.episodes, self.pid = batch.task, batch.episodes, batch.process.pid
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = batch.observation_space, batch.action_space
        self.observation_space = batch_space(batch.observation_space, num_envs)
        self.action_space = batch_space(batch.action_space, num_envs)
        self._randoms = [np_random()[0] for _ in range(num_envs)]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode in each environment. A single seed gives the i-th environment seed + i.

        The option "episode" is an index for all, or one for each. "reset_mask" marks the environments to reset.
        """
        given = check_options(options, "episode", "reset_mask")
        if isinstance(seed, int | np.integer):
            seed = [int(seed) + i for i in range(self.num_envs)]
        seeds = self._each("seed", seed)
        episodes = self._each("episode", given.get("episode"))
        chosen = np.array(self._each("reset_mask", given.get("reset_mask", True)), np.bool_)
        if not (chosen | self._batch.started).all():
            raise ResetNeeded("the first reset must be of every environment")
        for i in np.flatnonzero(chosen).tolist():
            if seeds[i] is not None:
                self._randoms[i] = np_random(int(seeds[i]))[0]
            self._batch.plan_reset(i, self._randoms[i], episodes[i])
        self._batch.run(chosen)
        return self._batch.observations(), self._infos(chosen)

    def step(
        self, actions: ArrayLike, *, wait: ArrayLike | None = None
    ) -> tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]:
        """Take an action in each environment. `wait` is one number for all, or one for each."""
        batch = self._batch
        batch.plan_steps(actions, wait)
        for i in np.flatnonzero(batch.over()).tolist():
            batch.plan_reset(i, self._randoms[i])
        batch.run()
        rewards, terminated, truncated = (batch.outcomes[key].copy() for key in ("reward", "terminated", "truncated"))
        infos = self._infos(np.ones(self.num_envs, np.bool_))
        if (ends := batch.ends()) is not None:
            infos |= {"result": ends, "_result": terminated.copy()}
        return batch.observations(), rewards, terminated, truncated, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """Return, for each environment, which actions are candidates."""
        return self._batch.masks()

    def describe(self) -> list[Description]:
        """Return `RoostEnv.describe` of each environment."""
        return self._batch.describe()

    def result(self) -> list[Result | None]:
        """Return `RoostEnv.result` of each environment."""
        return self._batch.results(self._batch.started)

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_batch"):  # some releases of Gymnasium also close what failed to start
            self._batch.process.close()

    def _each(self, name: str, value: Any) -> list[Any]:
        values = [value] * self.num_envs if np.ndim(value) == 0 else list(value)
        if len(values) != self.num_envs:
            raise ValueError(f"{name}: got {len(values)} values for {self.num_envs} environments")
        return values

    def _infos(self, present: NDArray[np.bool_]) -> dict[str, Any]:
        infos = self._batch.infos()
        return infos | {f"_{key}": present.copy() for key in infos}

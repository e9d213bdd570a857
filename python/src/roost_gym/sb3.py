"""For Stable-Baselines3: its kind of vector environment, and a policy that Roost can run."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn
from torch import Tensor, nn

from roost_gym._batch import Task
from roost_gym._description import Description
from roost_gym._vector import RoostVectorEnv
from roost_gym.network import Network

__all__ = ["CandidatePolicy", "RoostVecEnv"]

# The arguments by which Stable-Baselines3 would shape a network.
_FIXED = ("net_arch", "activation_fn", "ortho_init", "features_extractor_class")


class RoostVecEnv(VecEnv):
    """A `RoostVectorEnv`, with the same arguments, that starts the next episode in the step that ends one."""

    def __init__(self, num_envs: int = 1, **arguments: Any) -> None:
        self._env = env = RoostVectorEnv(num_envs, **arguments)
        self.task, self.episodes, self.pid = env.task, env.episodes, env.pid
        self.columns = env.columns
        super().__init__(num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        options = {name: [each.get(name) for each in self._options] for name in set().union(*self._options)}
        observations: VecEnvObs
        observations, infos = self._env.reset(seed=self._seeds, options=options)
        self.reset_infos = _split(infos)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, batched = self._env.step(self._actions)
        infos, over = _split(batched), terminated | truncated
        if over.any():
            last = observations
            observations, batched = self._env.reset(options={"reset_mask": over})
            fresh = _split(batched)
            for i in np.flatnonzero(over).tolist():
                infos[i]["terminal_observation"] = _copy_of(last, i)
                infos[i]["TimeLimit.truncated"] = bool(truncated[i])
                # It must go with the observation, which is the next episode's.
                infos[i]["packer_action"] = fresh[i]["packer_action"]
                self.reset_infos[i] = fresh[i]
        return observations, rewards.astype(np.float32), over, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """Return, for each environment, which actions are candidates."""
        return self._env.action_masks()

    def describe(self) -> list[Description]:
        """Return `RoostEnv.describe` of each environment."""
        return self._env.describe()

    def close(self) -> None:
        self._env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: the environments live in the roost process")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the environments have no method {method_name!r}, only action_masks")
        masks = self.action_masks()
        return [masks[i] for i in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _copy_of(observations: Any, i: int) -> Any:
    if isinstance(observations, dict):
        return {name: values[i].copy() for name, values in observations.items()}
    return observations[i].copy()


def _split(infos: dict[str, Any]) -> list[dict[str, Any]]:
    columns = {key: values.tolist() for key, values in infos.items() if not key.startswith("_")}
    return [
        {key: value for key, value in zip(columns, row, strict=True) if value is not None}
        for row in zip(*columns.values(), strict=True)
    ]


class CandidatePolicy(ActorCriticPolicy):
    """A policy for PPO and A2C whose actor is a `Network`, so it picks only candidates, and Roost can run it.

    Give it `policy_kwargs={"task": env.task}`, and "hidden" for another width.
    """

    def __init__(self, *args: Any, task: Task, hidden: int = 32, **kwargs: Any) -> None:
        for name in _FIXED:
            if name in kwargs:
                raise ValueError(f"policy_kwargs: Roost's network takes no {name}; its one setting is hidden")
        self._task, self._hidden = task, hidden
        super().__init__(*args, **kwargs)

    @property
    def network(self) -> Network:
        """The actor. `policy.network.save(path)` writes a checkpoint."""
        return self.get_submodule("mlp_extractor.actor")  # type: ignore[return-value]

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = _ActorAndCritic(self._task, self._hidden)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        inherited = {name: value for name, value in super()._get_constructor_parameters().items() if name not in _FIXED}
        return inherited | {"task": self._task, "hidden": self._hidden}


class _ActorAndCritic(nn.Module):
    """They share no weights, as in Stable-Baselines3's own policies, and get their observations flattened."""

    def __init__(self, task: Task, hidden: int) -> None:
        super().__init__()
        self.actor, self.critic = Network(task, hidden), Network(task, hidden)
        self.unflatten = nn.Unflatten(1, (-1, len(task.features) + 1))

    def forward(self, flat: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(flat), self.forward_critic(flat)

    def forward_actor(self, flat: Tensor) -> Tensor:
        scores: Tensor = self.actor(self.unflatten(flat))[0]
        return scores

    def forward_critic(self, flat: Tensor) -> Tensor:
        values: Tensor = self.critic(self.unflatten(flat))[1]
        return values[:, None]

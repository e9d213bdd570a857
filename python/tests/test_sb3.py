from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from roost_gym import RoostEnv
from roost_gym.sb3 import CandidatePolicy, RoostVecEnv


def test_ppo_learns_a_policy_that_roost_runs(evaluate: Callable[..., Any], tmp_path: Path) -> None:
    envs = RoostVecEnv(32, episodes=32, seed=100)
    model = PPO(
        CandidatePolicy,
        VecNormalize(envs, norm_obs=False, gamma=0.9),
        policy_kwargs={"task": envs.task},
        n_steps=64,
        batch_size=256,
        n_epochs=3,
        learning_rate=3e-3,
        gamma=0.9,
        gae_lambda=0.5,
        seed=1,
    )
    path = tmp_path / "ppo.safetensors"
    model.policy.network.save(path)
    before = evaluate(policy="network", checkpoint=path)["cost"]
    model.learn(20_000)
    model.policy.network.save(path)
    after = evaluate(policy="network", checkpoint=path)["cost"]
    assert after < min(before, evaluate(policy="fifo")["cost"])

    model.save(tmp_path / "ppo.zip")
    observations = envs.reset()
    actions, _ = PPO.load(tmp_path / "ppo.zip").predict(observations, deterministic=True)
    np.testing.assert_array_equal(actions, model.policy.network(torch.from_numpy(observations))[0].argmax(-1))
    envs.close()


def test_a_stock_policy_that_knows_no_masks_trains(env: RoostEnv) -> None:
    model = A2C("MlpPolicy", env, n_steps=100, seed=1)
    before = model.policy.parameters_to_vector()
    model.learn(1500)
    assert model.ep_info_buffer  # it finished an episode
    after = model.policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (after != before).any()


def test_the_vec_env_equals_sb3s_own_over_single_envs() -> None:
    ours = RoostVecEnv(2, episodes=4, max_steps=20)
    theirs = DummyVecEnv([lambda: RoostEnv(episodes=4, max_steps=20)] * 2)
    for envs in ours, theirs:
        envs.seed(3)
        envs.set_options([{"episode": 2}, {}])
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).integers(ours.action_space.n, size=(50, 2)):
        (*got, got_infos), (*want, want_infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(got, want)
        np.testing.assert_equal(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        assert ours.reset_infos == theirs.reset_infos
        for i in np.flatnonzero(got[2]):
            want_infos[i]["packer_action"] = theirs.reset_infos[i]["packer_action"]
            np.testing.assert_equal(got_infos[i], want_infos[i])
    assert ours.has_attr("action_masks")
    ours.close()
    theirs.close()


def test_normalised_observations_are_refused(env: RoostEnv) -> None:
    model = PPO(CandidatePolicy, VecNormalize(DummyVecEnv([lambda: env])), policy_kwargs={"task": env.task})
    with pytest.raises(ValueError, match="norm_obs=False"):
        model.learn(1)


def test_the_policy_takes_a_width_and_no_other_shape(env: RoostEnv, tmp_path: Path) -> None:
    with pytest.raises(ValueError, match="takes no net_arch"):
        PPO(CandidatePolicy, env, policy_kwargs={"task": env.task, "net_arch": [256, 256]})
    PPO(CandidatePolicy, env, policy_kwargs={"task": env.task, "hidden": 64}).policy.save(tmp_path / "policy.pt")
    assert CandidatePolicy.load(tmp_path / "policy.pt").network.layers[0].out_features == 64

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

from roost_gym import RoostEnv, RoostVectorEnv


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes_without_a_warning() -> None:
    with gymnasium.make("Roost-v0", episodes=3, estimate_error=0.3) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize("episode", [0, 2])
def test_rewards_equal_the_go_gyms_for_the_same_seed_and_actions(
    env: RoostEnv, play_in_go: Callable[[int, Path], Any], shipped: Path, episode: int
) -> None:
    go = play_in_go(episode, shipped)
    observation, _ = env.reset(options={"episode": episode})
    rewards, terminated = [], False
    for decision in go["decisions"]:
        assert not terminated
        np.testing.assert_array_equal(observation[env.action_masks(), :-1].ravel(), np.float32(decision["rows"]))
        observation, reward, terminated, _, info = env.step(decision["action"])
        rewards.append(reward)
    want = [decision["reward"] for decision in go["decisions"]]
    want[0] += go["reset_reward"]
    assert terminated
    assert rewards == want
    assert sum(rewards) == pytest.approx(-go["cost"])
    assert info["cost"] == pytest.approx(go["cost"])


@pytest.mark.parametrize(("more_jobs", "steps"), [("", 1), ("b,500,1,50,\nc,500,1,60,\n", 2)])
def test_the_reward_of_the_reset_comes_with_the_first_step(tmp_path: Path, more_jobs: str, steps: int) -> None:
    # Job a is late before any decision. Alone, it makes an episode that has none.
    trace = tmp_path / "jobs.csv"
    trace.write_text("job,submit,gpus,duration,deadline\na,0,1,100,10\n" + more_jobs)
    with RoostEnv(trace=trace, cluster="v100=1x1", jct_weight=0) as env:
        _, info = env.reset()
        assert info["cost"] > 0
        assert env.action_masks().sum() == steps
        _, reward, terminated, _, info = env.step(0)
    assert terminated
    assert reward == pytest.approx(-info["cost"])
    assert reward == pytest.approx(-1 / (1 + more_jobs.count("\n")))


def test_following_the_packer_costs_what_roost_eval_says(env: RoostEnv, evaluate: Callable[..., Any]) -> None:
    total = 0.0
    for episode in range(len(env.episodes)):
        (_, info), terminated = env.reset(options={"episode": episode}), False
        while not terminated:
            _, reward, terminated, _, info = env.step(info["packer_action"])
            total += reward
    assert -total / len(env.episodes) == pytest.approx(evaluate(policy="packer")["cost"])


def test_an_action_beyond_the_mask_wraps_around() -> None:
    envs = RoostVectorEnv(2, episodes=1)
    observations, _ = envs.reset()
    for action in range(envs.single_action_space.n):
        masks = envs.action_masks()
        np.testing.assert_array_equal(masks, observations[..., -1])
        assert not observations[~masks].any()
        observations, rewards, *_ = envs.step([action, action % masks[0].sum()])
        np.testing.assert_array_equal(observations[0], observations[1])
        assert rewards[0] == rewards[1]
    envs.close()


def test_the_vector_env_equals_gymnasiums_own_over_single_envs() -> None:
    ours, theirs = (
        gymnasium.make_vec("Roost-v0", 3, mode, episodes=5, estimate_error=0.3, max_steps=40)
        for mode in ("vector_entry_point", "sync")
    )
    assert isinstance(ours, RoostVectorEnv)
    assert data_equivalence(ours.reset(seed=4), theirs.reset(seed=4), exact=True)
    ours.action_space.seed(0)
    truncations = 0
    for step in range(130):
        if step == 10:  # from here on their episodes end at different steps
            got, want = (e.reset(options={"reset_mask": np.array([False, True, False])})[0] for e in (ours, theirs))
            np.testing.assert_array_equal(got, want)
        actions = ours.action_space.sample()
        outcome = ours.step(actions)
        assert data_equivalence(outcome, theirs.step(actions), exact=True)
        truncations += outcome[3].sum()
    assert truncations >= 6
    ours.close()
    theirs.close()


def test_mistakes_are_refused_and_leave_the_env_usable() -> None:
    with RoostEnv(episodes=1, max_steps=1) as env:
        with pytest.raises(ResetNeeded):
            env.step(0)
        with pytest.raises(ValueError, match="between 0 and 0"):
            env.reset(options={"episode": 1})
        with pytest.raises(ValueError, match="no option 'epsiode'"):
            env.reset(options={"epsiode": 0})
        env.reset()
        for action in (-1, env.action_space.n, 0.5, [0, 1]):
            with pytest.raises(ValueError, match="action"):
                env.step(action)
        observation, _, terminated, truncated, _ = env.step(0)
        assert (terminated, truncated) == (False, True)
        assert observation.any()  # to bootstrap from
        with pytest.raises(ResetNeeded):
            env.step(0)


def test_a_vector_env_takes_a_seed_of_64_bits(env: RoostEnv) -> None:
    envs, seed = RoostVectorEnv(2, episodes=3, seed=7, estimate_error=0.3), 2**64 - 2
    np.testing.assert_array_equal(envs.reset(seed=seed)[0][1], env.reset(seed=seed + 1)[0])
    envs.close()

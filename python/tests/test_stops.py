"""Stops, failures, and waits that end."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from roost_gym import Candidate, RoostEnv, RoostVectorEnv

WAIT = Candidate(None, (), (), 0)


@pytest.fixture
def one_gpu(tmp_path: Path) -> dict[str, Any]:
    trace = tmp_path / "jobs.csv"
    trace.write_text("job,submit,gpus,duration,deadline\nlong,0,1,36000,\nurgent,1000,1,100,1101\n")
    return {"trace": trace, "cluster": "v100=1x1"}


def test_a_candidate_names_the_jobs_that_it_stops(one_gpu: dict[str, Any]) -> None:
    with RoostEnv(restart="2m", **one_gpu) as env:
        with pytest.raises(ResetNeeded):
            env.describe()
        env.reset()
        assert env.describe().candidates == (WAIT,)
        env.step(0, wait=250)
        assert (env.describe().now, env.describe().candidates) == (250, (WAIT,))
        env.step(0, wait=math.inf)
        assert env.describe().now == 1000
        assert env.describe().candidates == (Candidate("urgent", ("v100-0:0",), ("long",), 100), WAIT)
        terminated = False
        while not terminated:
            _, _, terminated, _, _ = env.step(0)
        assert (env.describe().now, env.describe().candidates) == (36220, ())


def test_each_environment_has_its_own_wait(one_gpu: dict[str, Any]) -> None:
    envs = RoostVectorEnv(3, restart="2m", wait=50, **one_gpu)
    envs.reset()
    envs.step([0, 0, 0])
    envs.step([0, 0, 0], wait=[10, 20, math.inf])
    assert [each.now for each in envs.describe()] == [60, 70, 1000]
    for wait in (0, -1, math.nan, [1, 2], "1h"):
        with pytest.raises(ValueError, match="wait"):
            envs.step([0, 0, 0], wait=wait)
    envs.close()


def test_following_the_packer_through_stops_and_failures_costs_what_roost_eval_says(
    evaluate: Callable[..., Any],
) -> None:
    flags: dict[str, Any] = {"restart": "2m", "fail_every": "100h"}
    total, stops, down = 0.0, 0, set()
    with RoostEnv(episodes=3, seed=7, estimate_error=0.3, **flags) as env:
        for episode in range(len(env.episodes)):
            (observation, info), terminated = env.reset(options={"episode": episode}), False
            while not terminated:
                described = env.describe()
                assert len(described.candidates) == env.action_masks().sum()
                assert np.isfinite(observation).all()
                stops += len(described.candidates[info["packer_action"]].stops)
                down.update(described.down)
                observation, reward, terminated, _, info = env.step(info["packer_action"])
                total += reward
    packer = evaluate(policy="packer", **flags)
    assert -total / 3 == pytest.approx(packer["cost"])
    assert stops == packer["stops"]
    assert down


@pytest.mark.parametrize("restart", ["never", "2m"])
def test_an_episode_that_can_never_end_is_truncated(one_gpu: dict[str, Any], tmp_path: Path, restart: str) -> None:
    outages = tmp_path / "outages.csv"
    outages.write_text("node,down,up\nv100-0,500,\n")
    with RoostEnv(outages=outages, restart=restart, **one_gpu) as env:
        env.reset()
        assert env.describe().stuck is None
        observation, _, terminated, truncated, _ = env.step(0, wait=math.inf)
        assert (terminated, truncated) == (False, True)
        assert observation[:, -1].sum() == 1
        assert env.describe().down == ("v100-0",)
        assert "never ends" in str(env.describe().stuck)

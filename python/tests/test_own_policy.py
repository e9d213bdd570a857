"""A callable in the table, and behind a server."""

import json
import math
import subprocess
import threading
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
import torch

import roost_gym
from roost_gym import RoostEnv, RoostError, Scorer
from roost_gym.network import Network


def follow(_: Any, info: dict[str, Any]) -> int:
    return info["packer_action"]


@pytest.mark.parametrize(
    "flags", [{}, {"run_times": "hidden", "restart": "2m", "fail_every": "100h", "energy_weight": 1}]
)
def test_the_packer_through_python_gets_the_packers_row(tmp_path: Path, flags: dict[str, Any]) -> None:
    report = tmp_path / "report.html"
    found = roost_gym.evaluate(
        {"copy": follow, "first": lambda *_: 0}, episodes=2, seed=3, policy=["packer", "fifo"], report=report, **flags
    )
    assert list(found.results) == ["copy", "first", "packer", "fifo"]
    assert found.results["copy"] | {"policy": "packer"} == found.results["packer"]
    assert found.results["first"]["vs_packer"]["interval_95"][1] > 0
    assert "\ncopy " in str(found)
    assert '"policy":"first"' in report.read_text()


def test_scores_a_wrapper_and_waits_are_played_as_in_the_env() -> None:
    def wrapper(env: RoostEnv) -> gymnasium.Env:
        return gymnasium.wrappers.TransformObservation(env, lambda seen: -seen["candidates"][:, 7], None)

    flags = {"episodes": 1, "raw_state": True, "wait": math.inf}
    with RoostEnv(**flags) as env:
        (scores, _), over = wrapper(env).reset(options={"episode": 0}), False
        while not over:
            scores, _, over, _, info = wrapper(env).step(scores[env.action_masks()].argmax())
    found = roost_gym.evaluate(lambda scores, _: scores, wrapper=wrapper, policy="packer", **flags)
    assert found.results["mine"]["cost"] == pytest.approx(info["cost"])


@pytest.mark.parametrize("answer", [None, 48, -1, 0.5, np.zeros(100), np.full(48, np.nan), (0, None)])
def test_a_wrong_answer_is_named(answer: Any) -> None:
    with pytest.raises(ValueError, match="policy"):
        roost_gym.evaluate(lambda *_: answer, episodes=1)


def test_a_policy_may_return_a_tensor_and_is_not_told_the_cost() -> None:
    def policy(seen: Any, info: dict[str, Any]) -> torch.Tensor:
        assert "cost" not in info
        return torch.eye(len(seen), requires_grad=True)[info["packer_action"]]

    results = roost_gym.evaluate(policy, episodes=1, policy="packer").results
    assert results["mine"]["cost"] == results["packer"]["cost"]


def test_an_evaluation_is_of_whole_episodes() -> None:
    results = roost_gym.evaluate(follow, episodes=1, policy="packer", max_steps=10).results
    assert results["mine"]["cost"] == results["packer"]["cost"]
    with pytest.raises(ValueError, match="cut generated-000 short"):
        roost_gym.evaluate(follow, episodes=1, wrapper=lambda env: gymnasium.wrappers.TimeLimit(env, 10))


def test_each_note_of_eval_is_logged_once(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    trace = tmp_path / "jobs.csv"
    trace.write_text("submit,gpus,duration,user\n0,1,100,ann\n5,1,100,bo\n")
    roost_gym.evaluate(follow, trace=trace, cluster="v100=1x1", policy="packer")
    assert "policies are told run times" in caplog.text
    assert len(set(caplog.messages)) == len(caplog.messages) > 1


def test_a_policy_cannot_pass_for_a_built_in_one() -> None:
    with pytest.raises(RoostError, match="name of a built-in one"):
        roost_gym.evaluate({"packer": follow}, episodes=1, policy="fifo")


def test_a_checkpoint_keeps_the_objective(tmp_path: Path) -> None:
    with RoostEnv(episodes=1, deadline_weight=0, energy_weight=2) as env:
        Network(env.task).save(tmp_path / "green.safetensors")
    assert Network.load(tmp_path / "green.safetensors").task == env.task
    command = ["roost", "eval", "--json", "--episodes=1", "--policy=fifo", "--checkpoint=green.safetensors"]
    found = json.loads(subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout)
    assert found["objective"] == {"deadlines": 0, "jct": 0.25, "slowdown": 0, "tardiness": 0, "energy": 2}


@pytest.mark.parametrize("all_features", [False, True])
def test_a_scorer_sees_what_the_gym_shows_and_gets_the_same_cost(
    serve: Callable[..., str], tmp_path: Path, all_features: bool
) -> None:
    trace = tmp_path / "jobs.csv"
    rows = (f"j{i},{40 * i},{1 + i % 3},{100 + i * 137 % 900},{40 * i + 1500},u{i % 2}\n" for i in range(30))
    trace.write_text("job,submit,gpus,duration,deadline,user\n" + "".join(rows))
    flags = {"trace": trace, "cluster": "v100=1x4,t4=1x4", "raw_state": True, "run_times": "hidden"}
    in_gym, served = [], []

    def keeping(observations: list[Any]) -> roost_gym.Policy:
        return lambda seen, info: observations.append(seen) or info["packer_action"]

    with Scorer(keeping(served), raw_state=True, port=0) as scorer:
        url = serve("--scorer", scorer.url, "--time-limit=0", "--max-wait=0", f"--all-features={all_features}")
        results = roost_gym.evaluate(
            keeping(in_gym), policy=["packer", url], all_features=all_features, **flags
        ).results
    assert results[url]["cost"] == pytest.approx(results["packer"]["cost"])
    assert results[url]["fallbacks"] == 0
    assert len(served) == len(in_gym) > 20
    for ours, theirs in zip(served, in_gym, strict=True):
        assert ours.keys() == theirs.keys()
        for name in ours:  # a server sizes the lists of edges by the jobs at hand
            assert ours[name].dtype == theirs[name].dtype
            np.testing.assert_allclose(ours[name], theirs[name][: len(ours[name])], 1e-3, 1e-2, err_msg=name)


def decide(url: str, **more: Any) -> dict[str, Any]:
    snapshot = {
        "now": 0,
        "nodes": [{"name": kind, "gpu_type": kind, "gpus": 1} for kind in ("v100", "t4")],
        "pending": [{"job": "a", "submit": 0, "gpus": 1, "duration": 1000}],
    }
    request = urllib.request.Request(
        f"{url}/v1/decide", json.dumps(snapshot | more).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["decisions"][0]


def test_the_packer_decides_for_a_scorer_that_is_wrong_slow_or_dead(serve: Callable[..., str]) -> None:
    policies: list[Callable[[], Any]] = []
    with Scorer(lambda *_: policies[-1](), port=0) as scorer:
        url, released = serve("--scorer", scorer.url, "--time-limit=1m"), threading.Event()
        for policy, limit, source, on, reason in [
            (lambda: 1, 60, "scorer", "t4:0", ""),
            (lambda: 1 / 0, 60, "fallback", "v100:0", "ZeroDivisionError"),
            (lambda: [math.nan, 1], 60, "fallback", "v100:0", "NaN"),
            (lambda: released.wait() and 1, 0.05, "fallback", "v100:0", "time limit"),
            (lambda: 1, 60, "scorer", "t4:0", ""),
        ]:
            policies.append(policy)
            decision = decide(url, time_limit=limit)
            assert (decision["source"], decision["on"]) == (source, [on])
            assert reason in decision["reason"]
            if limit < 1:
                released.set()
        assert decide(url, now=2 * 86400)["source"] == "guard"
    assert "the scorer gave no answer" in decide(url)["reason"]

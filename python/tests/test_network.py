import http.client
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import safetensors.torch
import torch

from roost_gym import RoostEnv, Task
from roost_gym.network import Network


@pytest.fixture
def mine(env: RoostEnv, tmp_path: Path) -> Path:
    """A checkpoint from PyTorch in which every weight and bias matters."""
    torch.manual_seed(0)
    network = Network(env.task, hidden=64)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    network.save(tmp_path / "mine.safetensors")
    return tmp_path / "mine.safetensors"


@pytest.fixture
def subset(env: RoostEnv, tmp_path: Path) -> Path:
    """A checkpoint that reads a third of the features, backwards."""
    torch.manual_seed(0)
    network = Network(Task(env.task.features[::-3], 0.25))
    torch.nn.init.normal_(network.layers[4].weight, std=0.2)
    network.save(tmp_path / "subset.safetensors")
    return tmp_path / "subset.safetensors"


@pytest.mark.parametrize("checkpoint", ["mine", "subset", "shipped"])
def test_pytorch_and_go_score_one_checkpoint_alike(
    env: RoostEnv, play_in_go: Callable[[int, Path], Any], request: pytest.FixtureRequest, checkpoint: str
) -> None:
    assert_scores_as_go(env, request.getfixturevalue(checkpoint), play_in_go)


def test_the_default_policy_needs_all_features(
    env: RoostEnv, shipped: Path, play_in_go: Callable[[int, Path], Any]
) -> None:
    default = shipped.with_name("default.safetensors")
    with pytest.raises(ValueError, match="all_features=True"):
        Network.load(default, env.task)
    with pytest.raises(ValueError, match="all_features=True"):
        Network.load(default)(torch.from_numpy(env.reset()[0]))
    with RoostEnv(episodes=3, seed=7, estimate_error=0.3, all_features=True) as wide:
        assert_scores_as_go(wide, default, play_in_go)


def assert_scores_as_go(env: RoostEnv, path: Path, play_in_go: Callable[[int, Path], Any]) -> None:
    network = Network.load(path, env.task).requires_grad_(False)
    observation, _ = env.reset(options={"episode": 1})
    for decision in play_in_go(1, path)["decisions"]:
        scores, value = network(torch.from_numpy(observation))
        np.testing.assert_allclose(scores[env.action_masks()], decision["scores"], rtol=1e-4, atol=1e-4)
        assert value.item() == pytest.approx(decision["value"], rel=1e-4, abs=1e-4)
        assert not scores.softmax(-1)[~env.action_masks()].any()
        observation, *_ = env.step(decision["action"])


def decide(checkpoint: Path) -> dict[str, Any]:
    """Ask a server that runs the checkpoint's network about one job."""
    snapshot = {
        "now": 0,
        "nodes": [{"name": kind, "gpu_type": kind, "gpus": 1} for kind in ("v100", "k80")],
        "pending": [{"job": "a", "submit": 0, "gpus": 1, "duration": 1000}],
    }
    command = ["roost", "serve", "--listen=127.0.0.1:0", "--time-limit=0", "--policy=network"]
    with subprocess.Popen([*command, "--checkpoint", checkpoint], stderr=subprocess.PIPE) as server:
        try:
            url = next(entry["url"] for entry in map(json.loads, server.stderr) if "url" in entry)
            connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
            connection.request("POST", "/v1/decide", json.dumps(snapshot), {"Content-Type": "application/json"})
            return json.load(connection.getresponse())["decisions"][0]
        finally:
            server.terminate()


def test_roost_serve_acts_on_a_checkpoint_from_pytorch(mine: Path) -> None:
    first, network = decide(mine), Network.load(mine)
    network.layers[4].weight.data.neg_()
    network.save(mine)
    opposite = decide(mine)
    assert first["source"] == opposite["source"] == "network"
    assert first["on"] != opposite["on"]


def test_without_calibration_the_agent_leaves_disputes_to_the_packer(mine: Path, evaluate: Callable[..., Any]) -> None:
    agent = evaluate(policy="agent", checkpoint=mine, look_ahead=0, min_confidence=0.01)
    assert agent["fallbacks"] > 0
    assert agent["cost"] == evaluate(policy="packer")["cost"]


def test_roost_train_calibrates_a_checkpoint_and_keeps_its_weights(mine: Path, evaluate: Callable[..., Any]) -> None:
    calibrated = mine.with_name("calibrated.safetensors")
    subprocess.run(["roost", "train", "--init", mine, "--time=0", "--episodes=20", "--out", calibrated], check=True)
    torch.testing.assert_close(Network.load(calibrated).state_dict(), Network.load(mine).state_dict(), rtol=0, atol=0)
    agent = evaluate(policy="agent", checkpoint=calibrated, look_ahead=0, min_confidence=0.01)
    assert agent["cost"] != evaluate(policy="packer")["cost"]


def test_a_diverged_network_does_not_replace_a_checkpoint(mine: Path) -> None:
    before, network = mine.read_bytes(), Network.load(mine)
    network.layers[2].bias.data[0] = torch.nan
    with pytest.raises(ValueError, match=r"'2\.bias' is not finite"):
        network.save(mine)
    assert mine.read_bytes() == before
    assert list(mine.parent.iterdir()) == [mine]


def test_what_roost_could_not_run_is_refused(mine: Path, env: RoostEnv) -> None:
    with pytest.raises(ValueError, match="multiple of 32"):
        Network(env.task, hidden=50)
    with pytest.raises(ValueError, match="offers: 'free' is not"):
        Network.load(mine, Task(env.task.features[1:], 0.25))
    for data, message in [
        (mine.read_bytes()[:-4], "mine.safetensors"),
        (safetensors.torch.save({"x": torch.zeros(1)}), "not a Roost checkpoint"),
        (safetensors.torch.save({"x": torch.zeros(1)}, {"format_version": "3"}), "version 3"),
        (
            safetensors.torch.save({"x": torch.zeros(1)}, {"format_version": "1", "architecture": '"attention"'}),
            "architecture is 'attention'",
        ),
    ]:
        mine.write_bytes(data)
        with pytest.raises(ValueError, match=message):
            Network.load(mine)


def test_a_bad_path_is_named(env: RoostEnv, tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match=r"absent/mine\.safetensors'$"):
        Network(env.task).save(tmp_path / "absent" / "mine.safetensors")
    with pytest.raises(IsADirectoryError, match=tmp_path.name):
        Network.load(tmp_path)

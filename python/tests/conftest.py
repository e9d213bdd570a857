"""The tests drive the real `roost` program, which must be on PATH, as must `go`."""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
import torch

from roost_gym import RoostEnv

torch.set_num_threads(1)


def _json_of(*command: object, **flags: object) -> Any:
    arguments = [*map(str, command), *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]
    return json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)


@pytest.fixture
def env() -> Iterator[RoostEnv]:
    with RoostEnv(episodes=3, seed=7, estimate_error=0.3) as env:
        yield env


@pytest.fixture
def evaluate() -> Callable[..., Any]:
    """`roost eval` of one policy, on the episodes of `env`."""
    return lambda **flags: _json_of("roost", "eval", "--json", episodes=3, seed=7, estimate_error=0.3, **flags)[
        "results"
    ][0]


@pytest.fixture(scope="session")
def shipped() -> Path:
    return Path(__file__).parents[2] / "checkpoints" / "shipped.safetensors"


@pytest.fixture(scope="session")
def play_in_go(tmp_path_factory: pytest.TempPathFactory) -> Callable[[int, Path], Any]:
    """Random play of one of the episodes of `env`, by Go alone, scored by a checkpoint."""
    program = tmp_path_factory.mktemp("go") / "reference"
    subprocess.run(["go", "build", "-o", program, "./testdata/reference"], cwd=Path(__file__).parent, check=True)
    return lambda episode, path: _json_of(program, seed=7, estimate_error=0.3, episode=episode, checkpoint=path)


@pytest.fixture
def serve() -> Iterator[Callable[..., str]]:
    """Start `roost serve` with some arguments, and return its URL."""
    servers: list[subprocess.Popen[bytes]] = []

    def start(*arguments: str) -> str:
        servers.append(subprocess.Popen(["roost", "serve", "--listen=127.0.0.1:0", *arguments], stderr=subprocess.PIPE))
        return json.loads(servers[-1].stderr.readline())["url"]

    yield start
    for server in servers:
        server.terminate()
        server.communicate()

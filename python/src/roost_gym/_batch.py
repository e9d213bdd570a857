"""The client's side of the protocol: several environments in one `roost gym` process."""

import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray

from roost_gym import _description
from roost_gym._description import Description
from roost_gym._process import Process, RoostError

# These mirror trainer/bridge/protocol.go.
PROTOCOL = 1
MAX_ENVIRONMENTS = 1 << 16
RESET, STEP, STEP_WITH_WAIT, DESCRIBE = 0, 1, 2, 3
COMMAND = np.dtype([("environment", "<u4"), ("verb", "<u4"), ("argument", "<u4"), ("seed", "<u8")])
OUTCOME = np.dtype(
    [
        ("reward", "<f8"),
        ("cost", "<f8"),
        ("candidates", "<u2"),
        ("packer", "<u2"),
        ("terminated", "?"),
        ("truncated", "?"),
    ]
)


@dataclass(frozen=True)
class Task:
    """What a network learns: its inputs by name, and the weight of completion time in the cost."""

    features: tuple[str, ...]
    jct_weight: float


class Batch:
    """Holds the latest outcome of each environment. `plan_*` prepare a command for each, and `run` sends them."""

    def __init__(
        self,
        size: int,
        binary: str | os.PathLike[str],
        timeout: float | None,
        wait: ArrayLike | None,
        flags: Mapping[str, object],
    ) -> None:
        if not 1 <= size <= MAX_ENVIRONMENTS:
            raise ValueError(f"num_envs: {size} is not between 1 and {MAX_ENVIRONMENTS}")
        self._wait = None if wait is None else _bits_of_waits(wait, size)
        self.process = Process(binary, flags, timeout)
        with self.process.exchange():
            greeting = _parse_greeting(self.process.read_line())
        for note in self.process.new_messages().splitlines():
            logging.getLogger("roost_gym").warning(note)

        self.task = Task(tuple(greeting["features"]), float(greeting["jct_weight"]))
        self.episodes: tuple[str, ...] = tuple(episode["name"] for episode in greeting["episodes"])
        self._evaluation_seeds = [episode["seed"] for episode in greeting["episodes"]]
        self._verbs: int = greeting.get("verbs", STEP + 1)
        self._slots = np.arange(greeting["max_candidates"])
        self._shape = (len(self._slots), len(self.task.features) + 1)
        finite = float(np.finfo(np.float32).max)
        self.observation_space = spaces.Box(-finite, finite, self._shape, np.float32)
        self.action_space: spaces.Space[np.int64] = spaces.Discrete(len(self._slots))

        self._commands = np.zeros(size, COMMAND)
        self._commands["environment"] = np.arange(size)
        self._episode = np.zeros(size, np.int64)
        self._rows = np.zeros((0, len(self.task.features)), np.float32)  # the candidates of all, in order
        self.outcomes = np.zeros(size, OUTCOME)
        self.started = np.zeros(size, np.bool_)

    def plan_reset(self, environment: int, random: np.random.Generator, episode: int | None = None) -> None:
        """Draw an episode and its estimates, or take the given one with the estimates of `roost eval`."""
        if episode is None:
            episode, seed = int(random.integers(len(self.episodes))), int(random.integers(1 << 63))
        elif isinstance(episode, int | np.integer) and 0 <= episode < len(self.episodes):
            seed = self._evaluation_seeds[episode]
        else:
            raise ValueError(f"episode: {episode!r} is not an integer between 0 and {len(self.episodes) - 1}")
        self._commands[environment] = (environment, RESET, episode, seed)

    def plan_steps(self, actions: ArrayLike, wait: ArrayLike | None) -> None:
        if not self.started.all():
            raise ResetNeeded("call reset before step")
        chosen = np.asarray(actions).reshape(-1)
        if len(chosen) != len(self._commands):
            raise ValueError(f"got {len(chosen)} actions for {len(self._commands)} environments")
        if chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= len(self._slots):
            raise ValueError(f"an action is an integer between 0 and {len(self._slots) - 1}; got {actions!r}")
        self._commands["verb"], self._commands["argument"] = STEP, chosen
        waits = self._wait if wait is None else _bits_of_waits(wait, len(chosen))
        if waits is not None:
            self._require(STEP_WITH_WAIT, "wait")
            self._commands["verb"], self._commands["seed"] = STEP_WITH_WAIT, waits

    def describe(self) -> list[Description]:
        if not self.started.all():
            raise ResetNeeded("call reset before describe")
        self._require(DESCRIBE, "describe")
        commands = self._commands.copy()
        commands["verb"] = DESCRIBE
        with self.process.exchange():
            self._ask(commands)
            return [_description.parse(self.process.read_line()) for _ in commands]

    def _require(self, verb: int, name: str) -> None:
        if verb >= self._verbs:
            raise RoostError(f"the roost program is too old for {name}; install it and this package from one release")

    def _ask(self, commands: NDArray[np.void]) -> tuple[NDArray[np.void], NDArray[np.float32]]:
        """Return the outcomes of some commands, and the rows of their candidates."""
        width = len(self.task.features)
        self.process.write(len(commands).to_bytes(4, "little") + commands.tobytes())
        outcomes = np.frombuffer(self.process.read(len(commands) * OUTCOME.itemsize), OUTCOME)
        data = self.process.read(int(outcomes["candidates"].sum()) * width * 4)
        return outcomes, np.frombuffer(data, "<f4").reshape(-1, width)

    def run(self, only: NDArray[np.bool_] | None = None) -> None:
        """Send the planned commands, of all environments or of those marked, in one message."""
        commands = self._commands if only is None else self._commands[only]
        with self.process.exchange():
            outcomes, rows = self._ask(commands)
            if only is None:
                self.outcomes, self._rows = outcomes, rows
            else:
                self._merge(only, outcomes, rows)
            resets = commands[commands["verb"] == RESET]
            self._episode[resets["environment"]] = resets["argument"]
            self.started[resets["environment"]] = True

    def _merge(self, only: NDArray[np.bool_], outcomes: NDArray[np.void], rows: NDArray[np.float32]) -> None:
        kept = self._rows[np.repeat(~only, self.outcomes["candidates"])]
        self.outcomes = self.outcomes.copy()
        self.outcomes[only] = outcomes
        fresh = np.repeat(only, self.outcomes["candidates"])
        self._rows = np.empty((len(fresh), rows.shape[1]), np.float32)
        self._rows[fresh], self._rows[~fresh] = rows, kept

    def over(self) -> NDArray[np.bool_]:
        return np.asarray(self.outcomes["terminated"] | self.outcomes["truncated"])

    def masks(self) -> NDArray[np.bool_]:
        return self._slots < self.outcomes["candidates"][:, None]

    def observations(self) -> NDArray[np.float32]:
        observations, masks = np.zeros((len(self.outcomes), *self._shape), np.float32), self.masks()
        observations[masks, :-1] = self._rows
        observations[..., -1] = masks
        return observations

    def infos(self) -> dict[str, NDArray[Any]]:
        return {
            "cost": self.outcomes["cost"].copy(),
            "packer_action": self.outcomes["packer"].astype(np.int64),
            "episode_index": self._episode.copy(),
        }


def check_options(options: Mapping[str, Any] | None, *known: str) -> Mapping[str, Any]:
    for name in options or {}:
        if name not in known:
            raise ValueError(f"reset has no option {name!r}, only {' and '.join(known)}")
    return options or {}


def check_render_mode(render_mode: str | None) -> None:
    if render_mode is not None:
        raise TypeError(f"render_mode: there is no {render_mode!r}; Roost's gym draws nothing")


def _bits_of_waits(wait: ArrayLike, size: int) -> NDArray[np.uint64]:
    seconds = np.asarray(wait).reshape(-1)
    if seconds.dtype.kind not in "iuf" or len(seconds) not in (1, size) or not (seconds > 0).all():
        raise ValueError(f"wait: {wait!r} is not a number of seconds above 0, or one for each environment")
    return seconds.astype(np.float64).view(np.uint64)


def _parse_greeting(line: bytes) -> dict[str, Any]:
    try:
        greeting: dict[str, Any] = json.loads(line)
        protocol = greeting["protocol"]
    except (ValueError, KeyError, TypeError):
        raise RoostError(f"the program is not Roost: it began with {line[:80]!r}") from None
    if protocol != PROTOCOL:
        raise RoostError(
            f"the roost program speaks protocol {protocol}, and this package {PROTOCOL}; install both from one release"
        )
    return greeting

"""The client's side of the protocol: several environments in one `roost gym` process."""

import json
import logging
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray

from roost_gym import _description, _raw
from roost_gym._description import Description, Result
from roost_gym._process import Process, RoostError

# These mirror trainer/bridge/protocol.go.
PROTOCOL = 1
MAX_ENVIRONMENTS = 1 << 16
RESET, STEP, STEP_WITH_WAIT, DESCRIBE, RESULT = range(5)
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
    """What a network learns: its inputs by name, and the weights of the cost."""

    features: tuple[str, ...]
    jct_weight: float
    deadline_weight: float = 1
    slowdown_weight: float = 0
    tardiness_weight: float = 0
    energy_weight: float = 0

    def weights(self) -> dict[str, float]:
        """Return the weights by name, as `RoostEnv` takes them."""
        return {name: value for name, value in asdict(self).items() if name != "features"}


class Batch:
    """Holds the latest outcome of each environment. `plan_*` prepare a command for each, and `run` sends them."""

    def __init__(
        self,
        size: int,
        binary: str | os.PathLike[str],
        timeout: float | None,
        wait: ArrayLike | None,
        flags: Mapping[str, object],
        batched: bool = True,
    ) -> None:
        if not 1 <= size <= MAX_ENVIRONMENTS:
            raise ValueError(f"num_envs: {size} is not between 1 and {MAX_ENVIRONMENTS}")
        self._wait = None if wait is None else _bits_of_waits(wait, size)
        self.process = Process(binary, flags, timeout)
        with self.process.exchange():
            greeting = _parse_greeting(self.process.read_line())
        self.notes = self.process.new_messages().splitlines()
        for note in self.notes:
            logging.getLogger("roost_gym").warning(note)

        self.task = Task(
            tuple(greeting["features"]), **greeting.get("objective", {"jct_weight": greeting["jct_weight"]})
        )
        self.episodes: tuple[str, ...] = tuple(episode["name"] for episode in greeting["episodes"])
        self._evaluation_seeds = [episode["seed"] for episode in greeting["episodes"]]
        self._verbs: int = greeting.get("verbs", STEP + 1)
        self._slots = np.arange(greeting["max_candidates"])
        self._shape = (len(self._slots), len(self.task.features) + 1)
        self._raw = _raw.Reader(greeting.get("arrays", ()), batched)
        self._batched = batched
        self._arrays = self._raw.arrays  # none, unless the raw state is on
        self.columns = {"features": self.task.features} | {a.name: a.columns for a in self._arrays if a.columns}
        features = _raw.float_space(self._shape)
        self.observation_space: spaces.Space[Any] = self._raw.space(features) if self._arrays else features
        self.action_space: spaces.Space[np.int64] = spaces.Discrete(len(self._slots))

        self._commands = np.zeros(size, COMMAND)
        self._commands["environment"] = np.arange(size)
        self._episode = np.zeros(size, np.int64)
        self._rows = np.zeros((0, len(self.task.features)), np.float32)  # the candidates of all, in order
        self._state: dict[str, NDArray[Any]] = {}  # the raw states of all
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
        return [_description.parse(line) for line in self._lines(DESCRIBE, "describe", self.started)]

    def results(self, of: NDArray[np.bool_]) -> list[Result | None]:
        return [_description.parse_result(line) for line in self._lines(RESULT, "result", of)]

    def _lines(self, verb: int, name: str, of: NDArray[np.bool_]) -> list[bytes]:
        if not self.started.all():
            raise ResetNeeded(f"call reset before {name}")
        self._require(verb, name)
        commands = self._commands[of]
        commands["verb"] = verb
        with self.process.exchange():
            self._ask(commands)
            return [self.process.read_line() for _ in commands]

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
            state = self._raw.read(self.process, len(commands)) if self._arrays else {}
            if only is None:
                self.outcomes, self._rows, self._state = outcomes, rows, state
            else:
                self._merge(only, outcomes, rows)
                self._merge_states(only, state)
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

    def _merge_states(self, only: NDArray[np.bool_], state: dict[str, NDArray[Any]]) -> None:
        if only.all():
            self._state = state
            return
        self._state = {name: values.copy() for name, values in self._state.items()}  # the caller has the old ones
        for name, values in state.items():
            self._state[name][only] = values

    def over(self) -> NDArray[np.bool_]:
        return np.asarray(self.outcomes["terminated"] | self.outcomes["truncated"])

    def masks(self) -> NDArray[np.bool_]:
        return self._slots < self.outcomes["candidates"][:, None]

    def observations(self) -> Any:
        """Return those of all environments, or if not `batched` that of the only one."""
        observations, masks = np.zeros((len(self.outcomes), *self._shape), np.float32), self.masks()
        observations[masks, :-1] = self._rows
        observations[..., -1] = masks
        features = observations if self._batched else observations[0]
        return {"features": features} | self._state if self._arrays else features

    def ends(self) -> NDArray[np.object_] | None:
        """With the raw state, return a `Result` for each episode that has terminated; None if none has."""
        if not self._arrays or not (ended := self.outcomes["terminated"]).any():
            return None
        results = np.full(len(ended), None)
        results[ended] = self.results(ended)
        return results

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

"""Compare the environment's steps a second with the raw state and without, on the same steps of the packer.

Python and the program take turns, so their CPU time together is what a step takes on an idle machine.
Unlike the clock's time, it can be measured on a busy one.
"""

import logging
import resource
import statistics
from typing import Any

from roost_gym import RoostEnv, RoostVectorEnv

ROUNDS = 4
EPISODE = 600  # steps, about
LEAST_STEPS = 6400  # of a round, over all its environments
OPTIONS: list[dict[str, Any]] = [{}, {"run_times": "hidden", "restart": "2m"}]


def used() -> float:
    return sum(sum(resource.getrusage(who)[:2], 0.0) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def cpu_seconds(steps: int, size: int, **flags: Any) -> float:
    began = used()
    env: Any = RoostVectorEnv(size, episodes=4, **flags) if size > 1 else RoostEnv(episodes=4, **flags)
    _, info = env.reset(seed=1)
    for _ in range(steps // size):
        *_, terminated, _, info = env.step(info["packer_action"])
        if size == 1 and terminated:
            _, info = env.reset()
    env.close()  # only then does the program's time count
    return used() - began


def rate(size: int, **flags: Any) -> float:
    steps = max(EPISODE * size, LEAST_STEPS)  # whole episodes, as their first steps have no queue
    return steps / (cpu_seconds(steps, size, **flags) - cpu_seconds(0, size, **flags))


if __name__ == "__main__":
    logging.getLogger("roost_gym").setLevel(logging.ERROR)
    print("| Environments | Options | Steps a second | With the raw state | Ratio |")
    print("| --- | --- | ---: | ---: | ---: |")
    for flags in OPTIONS:
        for size in (1, 8, 64):
            rounds = [[rate(size, raw_state=raw, **flags) for raw in (False, True)] for _ in range(ROUNDS)]
            plain, raw = map(statistics.harmonic_mean, zip(*rounds, strict=True))
            options = ", ".join(f"`{name}={value}`" for name, value in flags.items())
            print(f"| {size} | {options} | {plain:,.0f} | {raw:,.0f} | {raw / plain:.2f} |", flush=True)

"""Compare the environment's steps a second with the raw state and without, following the packer.

The two take turns on the same steps, so that a busy machine slows both alike.
"""

import logging
import time
from typing import Any

from roost_gym import RoostEnv, RoostVectorEnv

ROUNDS = 15
STEPS = 2000  # of a round, over all its environments
CASES: list[tuple[int, dict[str, Any]]] = [
    (size, flags) for flags in ({}, {"run_times": "hidden", "restart": "2m"}) for size in (1, 8, 64)
]


def rates(size: int, flags: dict[str, Any]) -> list[float]:
    """Return the steps a second without the raw state, and with it."""
    envs: list[Any] = [
        RoostVectorEnv(size, raw_state=raw, episodes=20, **flags)
        if size > 1
        else RoostEnv(raw_state=raw, episodes=20, **flags)
        for raw in (False, True)
    ]
    infos = [env.reset(seed=1)[1] for env in envs]
    seconds = [0.0, 0.0]
    for _ in range(ROUNDS):
        for i, env in enumerate(envs):
            began = time.perf_counter()
            for _ in range(STEPS // size):
                *_, terminated, _, infos[i] = env.step(infos[i]["packer_action"])
                if size == 1 and terminated:
                    infos[i] = env.reset()[1]
            seconds[i] += time.perf_counter() - began
    for env in envs:
        env.close()
    return [ROUNDS * (STEPS // size) * size / each for each in seconds]


if __name__ == "__main__":
    logging.getLogger("roost_gym").setLevel(logging.ERROR)
    print(
        "| Environments | Options | Steps a second | With the raw state | Ratio |\n| --- | --- | ---: | ---: | ---: |"
    )
    for size, flags in CASES:
        plain, raw = rates(size, flags)
        options = ", ".join(f"`{name}={value}`" for name, value in flags.items())
        print(f"| {size} | {options} | {plain:,.0f} | {raw:,.0f} | {raw / plain:.2f} |", flush=True)

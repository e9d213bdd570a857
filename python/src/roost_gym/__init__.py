"""Roost's gym for Gymnasium. The `roost` program does the simulating; see docs/python.md.

`roost_gym.network` also needs PyTorch, and `roost_gym.sb3` Stable-Baselines3.
"""

import gymnasium

from roost_gym._batch import Task
from roost_gym._description import Candidate, Description, Result
from roost_gym._env import RoostEnv
from roost_gym._evaluate import Evaluation, evaluate
from roost_gym._policy import Policy
from roost_gym._process import RoostError
from roost_gym._raw import code
from roost_gym._scorer import Scorer
from roost_gym._vector import RoostVectorEnv

__all__ = [
    "Candidate",
    "Description",
    "Evaluation",
    "Policy",
    "Result",
    "RoostEnv",
    "RoostError",
    "RoostVectorEnv",
    "Scorer",
    "Task",
    "code",
    "evaluate",
]

gymnasium.register("Roost-v0", entry_point="roost_gym:RoostEnv", vector_entry_point="roost_gym:RoostVectorEnv")

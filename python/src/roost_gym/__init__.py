"""Roost's gym for Gymnasium. The `roost` program does the simulating; see docs/python.md.

`roost_gym.network` also needs PyTorch, and `roost_gym.sb3` Stable-Baselines3.
"""

import gymnasium

from roost_gym._batch import Task
from roost_gym._description import Candidate, Description
from roost_gym._env import RoostEnv
from roost_gym._process import RoostError
from roost_gym._vector import RoostVectorEnv

__all__ = ["Candidate", "Description", "RoostEnv", "RoostError", "RoostVectorEnv", "Task"]

gymnasium.register("Roost-v0", entry_point="roost_gym:RoostEnv", vector_entry_point="roost_gym:RoostVectorEnv")

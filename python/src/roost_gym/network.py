"""Roost's network in PyTorch, and its checkpoint file, which docs/checkpoints.md describes."""

import json
import os
import uuid
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from roost_gym._batch import Task

__all__ = ["Network"]

_FORMAT_VERSION = "1"
_READ_VERSIONS = ("1", "2")
_ARCHITECTURE = "mlp"  # also that of a file that names none
# The widths that Roost's kernels run.
_WIDTHS = range(32, 513, 32)
# No probability survives it, and unlike minus infinity it keeps entropies and gradients finite.
_NO_CANDIDATE = -1e9


class Network(nn.Module):
    """Scores each candidate by itself, through two hidden layers of width `hidden`. `task` is `env.task`."""

    def __init__(self, task: Task, hidden: int = 32) -> None:
        if hidden not in _WIDTHS:
            raise ValueError(f"hidden: Roost runs a multiple of {_WIDTHS.step} up to {_WIDTHS[-1]}, not {hidden}")
        super().__init__()
        self.task = task
        first, second, head = nn.Linear(len(task.features), hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 2)
        # The small head makes a new policy nearly uniform.
        for layer, gain in (first, 2**0.5), (second, 2**0.5), (head, 0.01):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)
        self.layers = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), head)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the score of each action, which serves as its logit, and the value, of an observation or a batch.

        An action that is no candidate scores -1e9.
        """
        if observations.shape[-1] != len(self.task.features) + 1:
            raise ValueError(
                f"the network takes {len(self.task.features)} features, and the observation has "
                f"{observations.shape[-1] - 1}; load it with env.task, and mind all_features=True or --all-features"
            )
        legal = observations[..., -1] == 1
        if (observations[..., -1] != legal).any():
            raise ValueError(
                "an observation's last column must be its mask of 0 and 1: "
                "do not normalise observations (give VecNormalize norm_obs=False)"
            )
        outputs = self.layers(observations[legal][:, :-1])  # most rows are padding
        scores = outputs.new_full(legal.shape, _NO_CANDIDATE).masked_scatter(legal, outputs[:, 0])
        values = outputs.new_zeros(legal.shape).masked_scatter(legal, outputs[:, 1])
        return scores, values.sum(-1) / legal.sum(-1).clamp(min=1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint for `roost eval` and `roost serve`, without calibration. A failure keeps the old file."""
        tensors = {name: t.to("cpu", torch.float32).contiguous() for name, t in self.layers.state_dict().items()}
        for name, tensor in tensors.items():
            if not tensor.isfinite().all():
                raise ValueError(f"checkpoint {path}: tensor {name!r} is not finite; training has diverged")
        metadata = {
            "format_version": _FORMAT_VERSION,
            "architecture": json.dumps(_ARCHITECTURE),
            "features": json.dumps(self.task.features),
            "objective": json.dumps(self.task.weights()),
        }
        partial = Path(f"{os.fspath(path)}.{uuid.uuid4().hex[:8]}.tmp")
        try:
            with partial.open("xb") as file:
                file.write(safetensors.torch.save(tensors, metadata))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str], task: Task | None = None) -> "Network":
        """Read the network that acts from a checkpoint.

        Given a task, the network reads that task's observations and takes its objective. The checkpoint may name any
        of the task's features, in any order; the rest get weights of zero.
        """
        Path(path).open("rb").close()  # unlike those of safetensors, its errors name the file and the cause
        try:
            with safetensors.safe_open(os.fspath(path), framework="pt") as file:
                metadata, names = file.metadata() or {}, file.keys()
                tensors = {name: file.get_tensor(name) for name in names if not name.startswith("latest.")}
            if (version := metadata["format_version"]) not in _READ_VERSIONS:
                raise ValueError(f"its format is version {version}, and this package reads up to {_READ_VERSIONS[-1]}")
            if (architecture := metadata.get("architecture", _ARCHITECTURE).strip('"')) != _ARCHITECTURE:
                raise ValueError(f"its architecture is {architecture!r}, and this package runs only {_ARCHITECTURE!r}")
            saved = Task(tuple(json.loads(metadata["features"])), **json.loads(metadata["objective"]))
            if task is not None:
                tensors["0.weight"] = _arrange(tensors["0.weight"], saved.features, task.features)
            network = cls(task or saved, hidden=len(tensors["0.bias"]))
            network.layers.load_state_dict(tensors)
        except KeyError as error:
            raise ValueError(f"checkpoint {path}: not a Roost checkpoint, as it lacks {error}") from error
        except (safetensors.SafetensorError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"checkpoint {path}: {error}") from error
        return network


def _arrange(weight: Tensor, saved: tuple[str, ...], offered: tuple[str, ...]) -> Tensor:
    """Move each column of the first layer to its feature's place among those offered."""
    if weight.shape[1:] != (len(saved),) or len(set(saved)) != len(saved):
        raise ValueError("its features do not give each input of its network a name of its own")
    for name in saved:
        if name not in offered:
            raise ValueError(
                f"its features are not all among those that the environment offers: {name!r} is not. "
                "Make the environment with all_features=True, from a roost program as new as the checkpoint"
            )
    arranged = weight.new_zeros(len(weight), len(offered))
    arranged[:, [offered.index(name) for name in saved]] = weight
    return arranged

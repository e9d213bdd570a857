"""What `evaluate` and `Scorer` take for a policy."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Policy: TypeAlias = Callable[[Any, dict[str, Any]], Any]
"""Takes an observation and its info. Returns an action, or a score for each row, the highest best."""


def scores_of(answer: Any, candidates: int, rows: int) -> NDArray[np.float64]:
    """Return a finite score for each candidate. An action gets 1, and the others 0."""
    given = np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer)  # a tensor of PyTorch's
    if given.dtype.kind in "iu" and given.size == 1 and 0 <= given.item() < rows:
        return np.asarray(np.arange(candidates) == given.item() % candidates, np.float64)
    if given.dtype.kind not in "iuf" or given.shape not in ((candidates,), (rows,), (1, rows)):
        raise ValueError(
            f"a policy returns an action from 0 to {rows - 1}, or a score for each of the {rows} rows or the "
            f"{candidates} candidates; got {given.dtype} of shape {given.shape}: {str(answer)[:80]}"
        )
    scores = given.reshape(-1)[:candidates].astype(np.float64)
    if np.isnan(scores).any():
        raise ValueError("the policy gave a candidate the score NaN")
    return np.nan_to_num(scores)

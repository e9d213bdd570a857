"""The runs of `roost eval` behind the tables, and the checker's scores of them."""

import functools
import sys
from collections.abc import Sequence
from pathlib import Path

import audit
import audit_policies
import workloads
from workloads import Summary, Workload

SCENARIOS = ("cuckoo", "hydra", "hydra-heavy", "plan", "primal-dual", "sampling", "disc")
# The workloads that Roost draws itself. Five episodes of a scenario keep the slowest policies to seconds.
GENERATED: dict[str, list[str]] = {"generated": []} | {
    name: ["--scenario", name, "--episodes", "5"] for name in SCENARIOS
}
LOGGED = "logged"

Scores = dict[str, float]  # as audit.score returns them


class Runs:
    """Runs each policy once on each workload and set of flags, however many tables ask."""

    def __init__(self, benchmark: dict[str, Workload], scratch: Path) -> None:
        self.benchmark, self.scratch = dict(benchmark), scratch
        self.done: dict[tuple[str, str], dict[str, Summary]] = {}
        self._checked = functools.cache(self._check)

    def summaries(self, workload: str, policies: Sequence[str], flags: str = "") -> list[Summary]:
        done = self.done.setdefault((workload, flags), {})
        missing = [policy for policy in policies if policy not in done]
        if missing:
            print(f"  running {','.join(missing)} on {workload} {flags}", file=sys.stderr)
            inputs = GENERATED[workload] if workload in GENERATED else self.benchmark[workload].flags()
            schedules = ["--schedule", str(self.schedules(workload, flags))]
            done |= workloads.evaluate(missing, [*inputs, *flags.split(), *schedules])
        return [done[policy] for policy in policies]

    def summary(self, workload: str, policy: str, flags: str = "") -> Summary:
        return self.summaries(workload, [policy], flags)[0]

    def scores(
        self, workload: str, policies: Sequence[str], flags: str = "", restart: int | None = None
    ) -> list[Scores]:
        """Return the checker's scores on a part of the benchmark, or exit if it disagrees with Roost.

        The schedule of `logged` names no GPUs, so its figures are Roost's own.
        """
        flags = " ".join([*flags.split(), *workloads.restart_flags(restart)])
        return [
            summary if summary["policy"] == LOGGED else self._checked(workload, summary["policy"], flags, restart)
            for summary in self.summaries(workload, policies, flags)
        ]

    def _check(self, workload: str, policy: str, flags: str, restart: int | None) -> Scores:
        summary = self.summary(workload, policy, flags)
        return audit_policies.verify(summary, self.benchmark[workload], self.schedules(workload, flags), restart)

    def episodes(self, workload: str, policy: str, flags: str = "") -> list[Scores]:
        """Return the checker's scores of each episode of a part of the benchmark."""
        self.summary(workload, policy, flags)
        inputs = self.benchmark[workload]
        schedules = workloads.schedules_of(inputs, self.schedules(workload, flags), policy)
        return audit.score_each(inputs.traces, schedules, inputs.cluster, inputs.profile)

    def half_stoppable(self, workload: str) -> str:
        """Return the name of a copy of a workload in which every second job is never stopped."""
        name = f"{workload}-half"
        if name not in self.benchmark:
            self.benchmark[name] = workloads.half_stoppable(self.benchmark[workload], self.scratch / name)
        return name

    def schedules(self, workload: str, flags: str) -> Path:
        return self.scratch / str(list(self.done).index((workload, flags)))

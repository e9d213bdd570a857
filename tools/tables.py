"""The tables that results.py writes. Each is a function from runs of `roost eval` to Markdown."""

import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import audit
import workloads
from workloads import POLICIES, Summary, Workload

HOUR, DAY = 3600, 86400
SCENARIOS = ("cuckoo", "hydra", "hydra-heavy", "plan", "primal-dual", "sampling", "disc")
# The workloads that Roost draws itself. Five episodes of a scenario keep the slowest policies to seconds.
GENERATED: dict[str, list[str]] = {"generated": []} | {
    name: ["--scenario", name, "--episodes", "5"] for name in SCENARIOS
}


class Runs:
    """Runs each policy once on each workload and set of flags, however many tables ask."""

    def __init__(self, benchmark: dict[str, Workload], scratch: Path) -> None:
        self.benchmark, self.scratch = benchmark, scratch
        self.done: dict[tuple[str, str], dict[str, Summary]] = {}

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

    def episodes(
        self, workload: str, policy: str, flags: str = "", restart: float | None = None
    ) -> list[dict[str, float]]:
        """Return the checker's scores of each episode of a part of the benchmark."""
        self.summary(workload, policy, flags)
        inputs = self.benchmark[workload]
        schedules = workloads.schedules_of(inputs, self.schedules(workload, flags), policy)
        return audit.score_each(inputs.traces, schedules, inputs.cluster, inputs.profile, restart)

    def schedules(self, workload: str, flags: str) -> Path:
        return self.scratch / str(list(self.done).index((workload, flags)))


def markdown(labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Lay out a table whose columns of labels are flush left, and whose columns of figures follow flush right."""
    lines = [[*labels, *figures], ["---"] * len(labels) + ["---:"] * len(figures), *rows]
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)


def cost(summary: Summary) -> str:
    return f"{summary['cost']:.3f}"


def costs(summaries: Sequence[Summary]) -> list[str]:
    """Return the costs, with the lowest in bold."""
    cells = [cost(summary) for summary in summaries]
    return [f"**{cell}**" if cell == min(cells, key=float) else cell for cell in cells]


def deadlines_met(summary: Summary) -> str:
    return f"{1 - summary['late'] / summary['deadlines']:.1%}"


def against_packer(summary: Summary) -> str:
    difference = summary["vs_packer"]
    low, high = difference["interval_95"]
    return f"{difference['mean']:+.3f} ({low:+.3f}, {high:+.3f})".replace("-", "\N{MINUS SIGN}")


def headline(runs: Runs) -> str:
    titles = {"agent": "Roost's agent", "packer": "The packer", "cuckoo": "Cuckoo"}
    titles |= {"sjf": "Shortest first", "edf": "Earliest deadline", "fifo": "FIFO"}
    sizes = {"test": "48 GPUs", "large": "192 GPUs"}
    rows = [[size, *costs(runs.summaries(workload, list(titles)))] for workload, size in sizes.items()]
    return markdown(["Workload"], list(titles.values()), rows)


def shipped(runs: Runs) -> str:
    rows = []
    for title, workload, flags in (
        ("`test`", "test", ""),
        ("`test`, `--estimate-error 0.5`", "test", "--estimate-error 0.5"),
        ("`large`", "large", ""),
        ("generated", "generated", ""),
    ):
        agent, packer = runs.summaries(workload, ["agent", "packer"], flags)
        for label, s, difference in ((title, agent, against_packer(agent)), ("", packer, "")):
            jct, fairness = f"{s['mean_jct'] / HOUR:.1f} h", f"{s['fairness']:.2f}"
            rows.append([label, f"`{s['policy']}`", cost(s), difference, deadlines_met(s), jct, fairness])
    figures = ["Cost", "Against the packer, with a 95% interval", "Deadlines met", "Mean JCT", "Jain's index"]
    return markdown(["Workload", "Policy"], figures, rows)


def every_policy(runs: Runs) -> str:
    names = ["test", "large", *GENERATED]
    columns = [costs(runs.summaries(workload, POLICIES)) for workload in names]
    return markdown(["Policy"], names, zip((f"`{policy}`" for policy in POLICIES), *columns, strict=True))


def acting(runs: Runs) -> str:
    rows = []
    for title, policy, flags in (
        ("The network's first choice: `network`", "network", ""),
        ("With fallback", "agent", "--look-ahead 0"),
        ("With look-ahead", "agent", "--min-confidence 0"),
        ("With both: `agent`", "agent", ""),
    ):
        s = runs.summary("test", policy, flags)
        rows.append([title, flags and f"`{flags}`", cost(s), f"{s['fallbacks'] / s['decisions']:.1%}"])
    return markdown(["Acting", "Flags"], ["Cost", "Decisions left to the packer"], rows)


def confidence(runs: Runs) -> str:
    names = ("test", "large")
    columns = [
        {
            f"{b['from']:.1f} to {b['to']:.1f}": [f"{b['decisions']:,}", f"{b['observed']:.2f}"]
            for b in runs.summary(workload, "agent")["confidence"]
        }
        for workload in names
    ]
    bins = sorted({label for column in columns for label in column})
    rows = [[label, *(cell for column in columns for cell in column.get(label, ["0", ""]))] for label in bins]
    return markdown(["Confidence"], [title for name in names for title in (f"Decisions on `{name}`", "Observed")], rows)


def guard(runs: Runs) -> str:
    rows = []
    for policy in ("agent", "packer"):
        for title, flags in (("Off", ""), ("72 h", "--max-wait 72h"), ("24 h", "--max-wait 24h")):
            s = runs.summary("test", policy, flags)
            days = [episode["longest_wait"] / DAY for episode in runs.episodes("test", policy, flags)]
            waits = [f"{max(days):.1f} d", f"{statistics.median(days):.1f} d", str(sum(wait > 7 for wait in days))]
            rows.append(["" if flags else f"`{policy}`", title, cost(s), deadlines_met(s), *waits])
    figures = ["Cost", "Deadlines met", "Longest wait", "In the median episode", "Episodes with a wait over a week"]
    return markdown(["Policy", "Guard"], figures, rows)


TABLES: dict[str, Callable[[Runs], str]] = {
    "headline": headline,
    "shipped": shipped,
    "every-policy": every_policy,
    "acting": acting,
    "confidence": confidence,
    "guard": guard,
}

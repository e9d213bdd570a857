"""The tables that results.py writes. Each is a function from runs of `roost eval` to Markdown."""

import statistics
from collections.abc import Callable

import audited_tables
from cells import DAY, HOUR, against_packer, cost, costs, deadlines_met, markdown
from runs import GENERATED, Runs
from workloads import POLICIES, SERVED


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
    names = {"test": "", "large": "", "thetagpu": SERVED, "theta": SERVED}
    columns = [
        {
            f"{b['from']:.1f} to {b['to']:.1f}": [f"{b['decisions']:,}", f"{b['observed']:.2f}"]
            for b in runs.summary(workload, "agent", flags).get("confidence") or []
        }
        for workload, flags in names.items()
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
            waits = [f"{figure(days):.1f} d" for figure in (statistics.mean, statistics.median, max)]
            waits.append(str(sum(wait > 7 for wait in days)))
            rows.append(["" if flags else f"`{policy}`", title, cost(s), deadlines_met(s), *waits])
    figures = ["Cost", "Deadlines met", "Longest wait, mean", "Median", "Worst", "Episodes with a wait over a week"]
    return markdown(["Policy", "Guard"], figures, rows)


TABLES: dict[str, Callable[[Runs], str]] = {
    "headline": audited_tables.headline,
    "whole-logs": audited_tables.whole_logs,
    "stops": audited_tables.stops,
    "restart-time": audited_tables.restart_time,
    "gavels-trace": audited_tables.gavels_trace,
    "shipped": shipped,
    "every-policy": every_policy,
    "acting": acting,
    "confidence": confidence,
    "guard": guard,
}

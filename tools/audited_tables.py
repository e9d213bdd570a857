"""The tables of whole logs and of stops, whose figures are the checker's."""

from cells import cost, costs, longest_wait, markdown, stops_per_job
from runs import LOGGED, Runs, Scores
from workloads import HIDDEN, SERVED, STOPPING

LOGS = {"logs/test": "Philly, 128 GPUs", "thetagpu": "ThetaGPU, 192 GPUs", "theta": "Theta, as 36 GPUs"}
WITH_STARTS = ("thetagpu", "theta")
ON_LOGS = ("agent", "packer", "sjf", "qssf", "fifo", "backfill", "fair-share")
OF_SITES = ("backfill", "fair-share")  # which sites run with no guard
UNGUARDED = ", no guard"

RESTART = 120  # seconds: about what a training job takes to load its checkpoint
WITH_STOPS = {"test": "", "logs/test": SERVED}  # the flags of each workload
RESTARTS = {"Never": None, "0": 0, "30 s": 30, "2 min": RESTART, "10 min": 600, "30 min": 1800}


def on_log(runs: Runs, log: str) -> dict[str, Scores]:
    served = [*ON_LOGS, *([LOGGED] if log in WITH_STARTS else [])]
    scores = [*runs.scores(log, served, SERVED), *runs.scores(log, OF_SITES, HIDDEN)]
    return dict(zip([*served, *(policy + UNGUARDED for policy in OF_SITES)], scores, strict=True))


def with_stops(runs: Runs, workload: str) -> dict[str, Scores]:
    return dict(zip(STOPPING, runs.scores(workload, STOPPING, WITH_STOPS[workload], RESTART), strict=True))


def headline(runs: Runs) -> str:
    titles = {"agent": "Roost's agent", "packer": "The packer", "sjf": "Shortest first", "backfill": "Backfill"}
    titles |= {"fifo": "FIFO", LOGGED: "As logged", "tiresias": "Tiresias", "gavel": "Gavel"}
    rows = []
    for log, title in LOGS.items():
        scores = on_log(runs, log)
        scores["backfill"] = min(scores["backfill"], scores["backfill" + UNGUARDED], key=lambda s: s["cost"])
        rows.append([title, "No", *costs([scores.get(policy) for policy in titles])])
    for workload, title in {"logs/test": LOGS["logs/test"], "test": "Philly with deadlines, 48 GPUs"}.items():
        scores = with_stops(runs, workload)
        rows.append([title, "Yes", *costs([scores.get(policy) for policy in titles])])
    return markdown(["Workload", "Stops"], list(titles.values()), rows)


def whole_logs(runs: Runs) -> str:
    labels = {policy: f"`{policy}`" for policy in ON_LOGS}
    labels |= {policy + UNGUARDED: f"`{policy}`{UNGUARDED}" for policy in OF_SITES} | {LOGGED: f"`{LOGGED}`"}
    figures, columns = [], []
    for log in LOGS:
        found = on_log(runs, log)
        scores = [found.get(name) for name in labels]
        figures += [f"Cost on `{log}`", "Longest wait"]
        columns += [costs(scores), [longest_wait(s) for s in scores]]
    return markdown(["Policy"], figures, zip(labels.values(), *columns, strict=True))


def stops(runs: Runs) -> str:
    figures, columns = [], []
    for workload in WITH_STOPS:
        scores = list(with_stops(runs, workload).values())
        figures += [f"Cost on `{workload}`", "Stops for each job", "Longest wait"]
        columns += [costs(scores), [stops_per_job(s) for s in scores], [longest_wait(s) for s in scores]]
    return markdown(["Policy"], figures, zip((f"`{policy}`" for policy in STOPPING), *columns, strict=True))


def restart_time(runs: Runs) -> str:
    rows = []
    for title, restart, half in (*((*each, False) for each in RESTARTS.items()), ("2 min", RESTART, True)):
        row = [title, "None" if restart is None else "Half" if half else "All"]
        for workload, flags in WITH_STOPS.items():
            (scores,) = runs.scores(runs.half_stoppable(workload) if half else workload, ["packer"], flags, restart)
            row += [cost(scores), stops_per_job(scores)]
        rows.append(row)
    figures = [title for workload in WITH_STOPS for title in (f"Cost on `{workload}`", "Stops for each job")]
    return markdown(["Restart time", "Jobs that may be stopped"], figures, rows)


def gavels_trace(runs: Runs) -> str:
    rows = []
    for policy, title in (("gavel", "0"), ("packer", "2 min"), ("packer", "Never")):
        (scores,) = runs.scores("ed69ec", [policy], restart=RESTARTS[title])
        rows.append([f"`{policy}`", title, f"{scores['mean_jct']:,.0f} s", stops_per_job(scores)])
    return markdown(["Policy", "Restart time"], ["Mean JCT", "Stops for each job"], rows)

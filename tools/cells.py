"""How the tables of results are laid out, and their figures spelt."""

from collections.abc import Iterable, Sequence

from workloads import Summary

HOUR, DAY = 3600, 86400


def markdown(labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Lay out a table whose columns of labels are flush left, and whose columns of figures follow flush right."""
    lines = [[*labels, *figures], ["---"] * len(labels) + ["---:"] * len(figures), *rows]
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)


def cost(summary: Summary) -> str:
    return f"{summary['cost']:.3f}"


def costs(summaries: Sequence[Summary | None]) -> list[str]:
    """Return the costs, with the lowest in bold, and an empty cell for what was not run."""
    cells = [cost(summary) if summary else "" for summary in summaries]
    return [f"**{cell}**" if cell == min(filter(None, cells), key=float) else cell for cell in cells]


def deadlines_met(summary: Summary) -> str:
    return f"{1 - summary['late'] / summary['deadlines']:.1%}"


def longest_wait(summary: Summary | None) -> str:
    return f"{summary['longest_wait'] / DAY:.1f} d" if summary else ""


def stops_per_job(summary: Summary) -> str:
    return f"{summary['stops'] / summary['jobs']:.2f}"


def against_packer(summary: Summary) -> str:
    difference = summary["vs_packer"]
    low, high = difference["interval_95"]
    return f"{difference['mean']:+.3f} ({low:+.3f}, {high:+.3f})".replace("-", "\N{MINUS SIGN}")

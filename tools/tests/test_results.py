"""results.py and its tables, with the real roost on a drawn workload."""

import shutil
from pathlib import Path

import pytest

import audited_tables
import cells
import drawn
import results
import tables
import workloads
from runs import Runs

ROOT = Path(__file__).parent.parent.parent
PAGE = (
    "Before\n<!-- table: acting -->\n{}<!-- end of table -->\nBetween\n<!-- table: guard -->\n{}<!-- end of table -->\n"
)


def test_only_the_tables_asked_for_change(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text(PAGE.format("old\n", ""))
    results.rewrite([page], ["guard"], lambda name: rf"\1 {name}")
    assert page.read_text() == PAGE.format("old\n", "\\1 guard\n")
    results.rewrite([page], [], str.upper)
    assert page.read_text() == PAGE.format("ACTING\n", "GUARD\n")


@pytest.mark.parametrize(
    ("text", "only", "reason"),
    [
        (PAGE.replace("guard", "gaurd"), [], "page.md:5: gaurd is not one of"),
        (PAGE.replace("<!-- end of table -->", "", 1), [], "page.md:2: acting lacks its"),
        (PAGE, ["shipped"], "no page has the table shipped"),
    ],
)
def test_wrong_markers_change_nothing(tmp_path: Path, text: str, only: list[str], reason: str) -> None:
    page = tmp_path / "page.md"
    page.write_text(text)
    with pytest.raises(SystemExit, match=reason):
        results.rewrite([page], only, str.upper)
    assert page.read_text() == text


def test_each_table_stands_once_in_the_docs() -> None:
    marked = [name for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")] for name in results.names_in(page)]
    assert sorted(marked) == sorted(tables.TABLES)


def test_tables_hold_the_figures_of_eval(tmp_path: Path) -> None:
    workload = drawn.mixed(tmp_path)
    runs = Runs({"test": workload, "large": workload}, tmp_path)
    packer = workloads.evaluate(["packer"], workload.flags())["packer"]
    cost, days = f"{packer['cost']:.3f}", packer["longest_wait"] / cells.DAY
    row = tables.guard(runs).splitlines()[5].split(" | ")
    assert (row[0], row[2], row[6]) == ("| `packer`", cost, f"{days:.1f} d")


def rows_of(table: str) -> list[list[str]]:
    return [[cell.strip(" *") for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def test_audited_tables_hold_the_figures_of_eval(tmp_path: Path) -> None:
    mixed, log = drawn.mixed(tmp_path), drawn.log(tmp_path)
    logs = workloads.Workload(tmp_path / "logs", log.cluster)
    logs.traces.mkdir()
    shutil.copy(log.traces, logs.traces)
    gavels = workloads.Workload(tmp_path / "gavel.trace", mixed.cluster, mixed.profile)
    gavels.traces.write_text("".join(f"model b\ttrain\t-n\t1\t{900 * i}\t{i}\t1\n" for i in range(30, 0, -1)))
    runs = Runs({"test": mixed, "logs/test": logs, "thetagpu": log, "theta": log, "ed69ec": gavels}, tmp_path)

    def of_eval(policy: str, workload: workloads.Workload, flags: str) -> workloads.Summary:
        return workloads.evaluate([policy], [*workload.flags(), *flags.split()])[policy]

    served, stopping = of_eval("packer", log, workloads.SERVED), of_eval("packer", mixed, "--restart 2m")
    unguarded, logged = of_eval("backfill", log, workloads.HIDDEN), of_eval("logged", log, "")
    whole = {label: row for label, *row in rows_of(audited_tables.whole_logs(runs))}
    assert whole["`packer`"] == [cells.cost(served), cells.longest_wait(served)] * 3
    assert whole["`backfill`, no guard"][0] == cells.cost(unguarded)
    assert whole["`logged`"][::2] == ["", cells.cost(logged), cells.cost(logged)]

    figures = [cells.cost(stopping), f"{stopping['stops_per_job']:.2f}"]
    assert rows_of(audited_tables.stops(runs))[1][:3] == ["`packer`", *figures]
    never, _, _, every, _, _, half = rows_of(audited_tables.restart_time(runs))
    assert (never[3:5], every[:4]) == (["0.00", cells.cost(served)], ["2 min", "All", *figures])
    assert 0 < float(half[3]) != float(every[3])
    assert [row[3] for row in rows_of(audited_tables.headline(runs))[::4]] == [cells.cost(served), figures[0]]
    assert rows_of(audited_tables.gavels_trace(runs))[2][2] == f"{of_eval('packer', gavels, '')['mean_jct']:,.0f} s"


def test_the_lowest_cost_is_bold() -> None:
    given = [{"cost": 10.0}, None, {"cost": 9.0}, {"cost": 9.0001}]
    assert cells.costs(given) == ["10.000", "", "**9.000**", "**9.000**"]

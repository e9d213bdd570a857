"""results.py and its tables, with the real roost on a drawn workload."""

from pathlib import Path

import pytest

import drawn
import results
import tables
import workloads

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
    runs = tables.Runs({"test": workload, "large": workload}, tmp_path)
    packer = workloads.evaluate(["packer"], workload.flags())["packer"]
    cost, days = f"{packer['cost']:.3f}", packer["longest_wait"] / tables.DAY
    assert tables.headline(runs).splitlines()[2].split(" | ")[2].strip("*") == cost
    cells = tables.guard(runs).splitlines()[5].split(" | ")
    assert (cells[0], cells[2], cells[4]) == ("| `packer`", cost, f"{days:.1f} d")


def test_the_lowest_cost_is_bold() -> None:
    assert tables.costs([{"cost": 10.0}, {"cost": 9.0}, {"cost": 9.0001}]) == ["10.000", "**9.000**", "**9.000**"]

#!/usr/bin/env python3
"""Measure tables of results, and write each into the pages that have its markers:

  <!-- table: NAME -->
  <!-- end of table -->

To add one, give tables.py a function and a line in TABLES, and put the markers in a page.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import tables
import workloads
from runs import Runs

OPENING = re.compile(r"<!-- table: (\S+) -->\n")
BLOCK = re.compile(OPENING.pattern + r"(?:(?!<!-- table: ).)*?<!-- end of table -->", re.DOTALL)


def names_in(page: Path) -> list[str]:
    """Return the tables that a page marks, or exit if its markers are wrong."""
    text = page.read_text(encoding="utf-8")
    for opening in OPENING.finditer(text):
        place = f"{page}:{len(text[: opening.end()].splitlines())}"
        if opening[1] not in tables.TABLES:
            sys.exit(f"{place}: {opening[1]} is not one of the tables: {', '.join(tables.TABLES)}")
        if not BLOCK.match(text, opening.start()):
            sys.exit(f"{place}: {opening[1]} lacks its <!-- end of table -->")
    return OPENING.findall(text)


def rewrite(pages: Sequence[Path], only: Sequence[str], measure: Callable[[str], str]) -> None:
    """Write each table as soon as it is measured, so that a later failure does not lose it."""
    marked = [(page, name) for page in pages for name in names_in(page)]
    for name in set(only) - {name for _, name in marked}:
        sys.exit(f"no page has the table {name}; they have {', '.join(name for _, name in marked)}")
    for page, name in marked:
        if not only or name in only:
            print(f"{page}: {name}", file=sys.stderr)
            replace(page, name, measure(name))


def replace(page: Path, name: str, table: str) -> None:
    block = f"<!-- table: {name} -->\n{table}\n<!-- end of table -->"
    text = BLOCK.sub(lambda old: block if old[1] == name else old[0], page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


def main(bench: Path, speeds: Path, only: list[str], pages: list[Path]) -> None:
    if not bench.exists():
        sys.exit(f"{bench} is absent; `make benchmark` makes it")
    with tempfile.TemporaryDirectory() as scratch:
        runs = Runs(workloads.benchmark(bench, speeds), Path(scratch))
        rewrite(pages, only, lambda name: tables.TABLES[name](runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bench", type=Path, required=True, help="the folder of the benchmark's episodes")
    parser.add_argument("--speeds", type=Path, required=True, help="Gavel's table")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="a table to write (default: all)")
    parser.add_argument("pages", type=Path, nargs="+", metavar="PAGE")
    main(**vars(parser.parse_args()))

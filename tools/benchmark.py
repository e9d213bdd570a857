#!/usr/bin/env python3
"""Download the benchmark's public files, check their sums, and cut its episodes.

OUT/data/sources   the downloads, kept so that a second run needs no network
OUT/data           Gavel's table and traces and the Philly log, under the names that tests use
OUT/bench          the episodes and logs; it appears last, and whole or not at all
"""

import argparse
import gzip
import hashlib
import sys
import tempfile
from pathlib import Path

import download
import recipe

# The digest of the episodes behind docs/results.md. It shows that this Python's draws and rounding give the same.
PUBLISHED = "6666f94876ef9c978d0754d534a1f0fb8098b807d7053b3bf0cab3f842e6a4e2"


def digest(folder: Path) -> str:
    """Hash the names and contents of all the files under a folder."""
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    lines = (f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in files)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def copy_for_tests(read: recipe.Read, data: Path) -> None:
    for name, text in {
        "gavel/simulation_throughputs.json.gz": read(recipe.GAVEL, recipe.SPEEDS),
        "philly/philly.csv.gz": read(recipe.SIA, recipe.PHILLY),
    }.items():
        download.write_whole(data / name, gzip.compress(text.encode(), mtime=0))
    for tenant in recipe.TRAIN:
        text = read(recipe.GAVEL, f"scheduler/traces/msr/seed=0/{tenant}.trace")
        download.write_whole(data / f"gavel/traces/{tenant}.trace", text.encode())


def make(out: Path, base_url: str, sources: Path, expect: str) -> None:
    downloads, bench = out / "data/sources", out / "bench"
    for source in download.read_list(sources):
        download.fetch(source, base_url, downloads)

    def read(repository: str, path: str) -> str:
        return (downloads / repository / path).read_bytes().decode()

    copy_for_tests(read, out / "data")
    if bench.exists():
        if digest(bench) != expect:
            sys.exit(f"{bench} holds other files than the benchmark's: move it away, and run the command again")
        return
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
        draft = Path(scratch, "bench")
        recipe.cut(read, draft)
        found = digest(draft)
        if found != expect:
            sys.exit(f"the episodes have the digest {found}, not {expect}: the recipe, or this Python, cuts others")
        draft.rename(bench)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--base-url", required=True, help="each file is at BASE_URL/REPOSITORY/COMMIT/PATH")
    parser.add_argument(
        "--sources", type=Path, default=Path(__file__).with_name("sources.tsv"), help="the list of files"
    )
    parser.add_argument("--expect", default=PUBLISHED, metavar="DIGEST", help="what OUT/bench must hash to")
    parser.add_argument("out", type=Path, metavar="OUT")
    arguments = parser.parse_args()
    try:
        make(**vars(arguments))
    except OSError as error:
        sys.exit(str(error))
    print(f"{arguments.out / 'bench'} is ready")

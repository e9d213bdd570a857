#!/usr/bin/env python3
"""Check the two promises to users: exported names keep working, and so do stored files.

Run it at the module's root, with apidiff on PATH. It needs no history, since RELEASE holds what was released:

  api.zip.xz   the public packages' export data, which --record writes at a release
  stored.tsv   a file of each released version of each format, with its sum and the test that opens it

apidiff counts a type that moves to another package as changed, even if an alias stays behind.
"""

import argparse
import csv
import hashlib
import lzma
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stderr.strip()}")
    return done.stdout


def module() -> str:
    return output("go", "list", "-m").strip()


def record(api: Path) -> None:
    """Store today's API. Packages repeat each other's types, so one xz stream is far smaller than apidiff's zip."""
    with tempfile.TemporaryDirectory() as scratch:
        whole, public = Path(scratch, "whole.zip"), Path(scratch, "public.zip")
        output("apidiff", "-m", "-w", whole, module())
        with zipfile.ZipFile(whole) as source, zipfile.ZipFile(public, "w") as target:
            for name in sorted(source.namelist()):
                if "internal" not in name.removesuffix(".x").split("/"):
                    target.writestr(zipfile.ZipInfo(name), source.read(name))
        api.write_bytes(lzma.compress(public.read_bytes()))


def broken_names(api: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        released = Path(scratch, "api.zip")
        released.write_bytes(lzma.decompress(api.read_bytes()))
        # apidiff exits with 0 whatever it finds.
        return output("apidiff", "-m", "-incompatible", released, module()).splitlines()


def fault_of_stored(path: Path, sha256: str, test: str) -> str | None:
    if not path.exists():
        return f"{path} is missing. If it has moved, give stored.tsv its new path"
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        return f"{path} has changed. Users hold such files: restore it, and add a file for the new version"
    package = f"./{path.parent.parent}"  # the file lies in its package's testdata
    done = subprocess.run(["go", "test", "-v", "-run", f"^{test}$", package], capture_output=True, text=True)
    # A test that skips, or is gone, exits with 0 too.
    if done.returncode != 0 or f"--- PASS: {test} " not in done.stdout:
        return f"{test} in {package} did not pass:\n{done.stdout}{done.stderr}"
    return None


def broken_files(stored: Path) -> list[str]:
    faults = []
    with open(stored, newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            name = f"{row['format']} {row['version']}"
            fault = fault_of_stored(Path(row["path"]), row["sha256"], row["test"])
            if fault:
                faults.append(f"{name}: {fault}")
            else:
                print(f"{name} opens")
    return faults


def check(release: Path) -> None:
    faults = broken_names(release / "api.zip.xz")
    if not faults:
        print("the release's exported names keep working")
    faults += broken_files(release / "stored.tsv")
    if faults:
        sys.exit("\n".join(["a promise to users is broken:", *faults]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", action="store_true", help="make today's exported names the promised ones")
    parser.add_argument("release", type=Path, metavar="RELEASE")
    arguments = parser.parse_args()
    if arguments.record:
        record(arguments.release / "api.zip.xz")
    else:
        check(arguments.release)

"""The package as pip installs it, away from the checkout. Its dependencies are those at hand, so no index is asked."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]
PROGRAM = """
import roost_gym
print(roost_gym.__file__)
print(roost_gym.evaluate(lambda _, info: info["packer_action"], episodes=1, raw_state=True, policy="packer"))
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_says_how_to_get_the_program(tmp_path: Path, source: str) -> None:
    repository, site = tmp_path / "repository", tmp_path / "site"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    shutil.copytree(Path(__file__).parents[1], repository / "python", ignore=litter)
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository / "python"], check=True)
        (package,) = map(str, tmp_path.glob("*.whl"))
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=all"]):
            subprocess.run([*git, *arguments], cwd=repository, check=True)
        package = f"git+{repository.as_uri()}#subdirectory=python"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package], check=True)
    shutil.rmtree(repository)
    assert (site / "roost_gym" / "py.typed").exists()

    def run(path: str) -> subprocess.CompletedProcess[str]:
        variables = os.environ | {"PYTHONPATH": str(site), "PATH": path}
        return subprocess.run(
            [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=variables, capture_output=True, text=True
        )

    found, missing = run(os.environ["PATH"]), run(str(tmp_path))
    assert found.stdout.startswith(str(site))
    assert "\nmine " in found.stdout
    assert "go install github.com/roost/roost/cmd/roost@latest" in missing.stderr

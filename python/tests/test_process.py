import copy
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from roost_gym import RoostEnv, RoostError


def script(folder: Path, body: str) -> Path:
    path = folder / "roost"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_a_dead_process_is_an_error_every_time(env: RoostEnv) -> None:
    env.reset()
    os.kill(env.pid, signal.SIGKILL)
    with pytest.raises(RoostError, match="died of signal 9"):
        env.step(0)
    with pytest.raises(RoostError, match="died of signal 9"):
        env.reset()


def test_a_silent_process_is_killed(tmp_path: Path) -> None:
    with pytest.raises(RoostError, match=r"no answer in 0\.2 s"):
        RoostEnv(binary=script(tmp_path, "exec sleep 600"), timeout=0.2)


def test_an_interrupted_message_is_never_taken_for_the_next(env: RoostEnv) -> None:
    env.reset()
    os.kill(env.pid, signal.SIGSTOP)
    os.waitpid(env.pid, os.WUNTRACED)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    with pytest.raises(KeyboardInterrupt):
        env.step(0)
    signal.signal(signal.SIGALRM, before)
    with pytest.raises(RoostError, match="interrupted"):
        env.reset()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"binary": "./no-such-program"}, "cannot run './no-such-program'"),
        ({"trace": "no-such-file.csv"}, "no-such-file.csv"),
        ({"clutser": "v100=1x8"}, "unknown flag: --clutser"),
        ({"episodes": 1, "max_steps": -1}, "max-steps"),
    ],
)
def test_a_failure_to_start_names_its_cause(arguments: dict[str, object], message: str) -> None:
    with pytest.raises(RoostError, match=message):
        RoostEnv(**arguments)


@pytest.mark.parametrize(("greeting", "message"), [('{"protocol": 2}', "speaks protocol 2"), ("hello", "not Roost")])
def test_another_protocol_is_refused(tmp_path: Path, greeting: str, message: str) -> None:
    with pytest.raises(RoostError, match=message):
        RoostEnv(binary=script(tmp_path, f"echo '{greeting}'"))


def test_notes_are_logged(caplog: pytest.LogCaptureFixture) -> None:
    RoostEnv(episodes=1).close()
    assert "drawn by the generator" in caplog.text


def test_no_process_outlives_its_env() -> None:
    closed, dropped = RoostEnv(episodes=1), RoostEnv(episodes=1)
    pids = closed.pid, dropped.pid
    closed.close()
    del dropped
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
    with pytest.raises(RoostError, match="closed"):
        closed.reset()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_cannot_disturb_its_parents_episode(env: RoostEnv) -> None:
    env.reset(options={"episode": 0})
    want = env.step(0)[0]
    env.reset(options={"episode": 0})
    if (child := os.fork()) == 0:
        try:
            with pytest.raises(RoostError, match="after a fork"):
                env.reset(options={"episode": 1})
            env.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_array_equal(env.step(0)[0], want)


def test_an_env_says_why_it_cannot_be_copied(env: RoostEnv) -> None:
    with pytest.raises(TypeError, match="its state is in the roost process"):
        copy.deepcopy(env)


@pytest.mark.parametrize("timeout", [0, float("inf"), float("nan")])
def test_an_impossible_timeout_is_refused(timeout: float) -> None:
    with pytest.raises(ValueError, match="None waits for ever"):
        RoostEnv(timeout=timeout)

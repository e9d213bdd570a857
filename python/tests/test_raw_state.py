import random
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.wrappers import TransformObservation
from stable_baselines3 import A2C

from roost_gym import RoostEnv, RoostError, RoostVectorEnv, code
from roost_gym.sb3 import RoostVecEnv

LIVE = {"run_times": "hidden", "restart": "2m", "fail_every": "100h", "fair_share": True, "max_wait": "2h"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("flags", [{}, LIVE])
def test_gymnasiums_checker_passes_without_a_warning(flags: dict[str, Any]) -> None:
    with gymnasium.make("Roost-v0", episodes=2, raw_state=True, **flags) as env:
        check_env(env.unwrapped)


def named(env: RoostEnv, observation: dict[str, Any], array: str, row: int) -> dict[str, float]:
    return dict(zip(env.columns[array], observation[array][row].tolist(), strict=True))


def test_the_arrays_say_what_the_trace_does(tmp_path: Path) -> None:
    trace = tmp_path / "jobs.csv"
    trace.write_text(
        "job,submit,gpus,duration,deadline,user,name\nlong,0,2,36000,,ann,\nurgent,1000,1,100,1101,bo,sweep\n"
    )
    with RoostEnv(trace=trace, cluster="v100=1x2", restart="2m", raw_state=True, wait=np.inf) as env:
        env.reset()
        seen, *_ = env.step(0)
        assert seen["clock"] == 1000
        urgent, long = named(env, seen, "jobs", 0), named(env, seen, "jobs", 1)
        assert urgent | {"running": 0, "left": 100, "has_deadline": 1, "due_in": 101, "user": code("bo")} == urgent
        assert long | {"running": 1, "gpus": 2, "done": 1000, "ends_in": 35000, "stoppable": 1, "restart": 120} == long
        assert (urgent["job"], urgent["name"], long["name"]) == (code("urgent"), code("sweep"), 0)
        assert named(env, seen, "gpus", 1) == {"present": 1, "free": 0, "closed": 0, "tenants": 1, "free_in": 35000}
        assert seen["job_gpu"][:3].tolist() == [[1, 0], [1, 1], [-1, -1]]
        assert seen["candidate_job"][:3].tolist() == [0, -1, -1]
        assert seen["candidate_stop"][:2].tolist() == [[0, 1], [-1, -1]]
        assert not seen["jobs"][2:].any()


@pytest.mark.parametrize("flags", [LIVE, {"max_jobs": 48, "cluster": "v100=1x8"}, {"scenario": "disc"}])
def test_the_edges_agree_with_the_description(flags: dict[str, Any]) -> None:
    with RoostEnv(episodes=1, raw_state=True, max_steps=400, **flags) as env:
        (seen, info), over, name = env.reset(seed=1), False, env.columns["jobs"].index("job")
        while not over:
            assert seen in env.observation_space
            names, candidates = seen["jobs"][:, name], env.describe().candidates
            assert seen["candidates"][:, 0].tolist() == env.action_masks().tolist()
            for i, candidate in enumerate(candidates):
                job, stops, takes = seen["candidate_job"][i], seen["candidate_stop"], seen["candidate_gpu"]
                assert (names[job] if job >= 0 else 0) == code(candidate.job or "")
                assert names[stops[stops[:, 0] == i, 1]].tolist() == [code(each) for each in candidate.stops]
                assert (takes[:, 0] == i).sum() == len(candidate.gpus)
            totals = dict(zip(env.columns["totals"], seen["totals"], strict=True))
            assert seen["jobs"][:, 0].sum() == totals["waiting"] + totals["running"] - totals["left_out"]
            seen, _, terminated, truncated, info = env.step(info["packer_action"])
            over = terminated or truncated


def play_until(trace: Path, time: float, **flags: Any) -> list[dict[str, Any]]:
    """Return the observations before a time, of a policy that looks at none of them."""
    observations, choices = [], random.Random(0)
    with RoostEnv(trace=trace, cluster="v100=1x4,t4=1x4", raw_state=True, **flags) as env:
        seen, _ = env.reset(seed=1)
        while seen["clock"] < time:
            observations.append(seen)
            seen, *_ = env.step(choices.randrange(48))
    return observations


@pytest.mark.parametrize("flags", [{}, {"restart": "1m", "fail_every": "10h", "fair_share": True, "max_wait": "1h"}])
def test_with_hidden_run_times_nothing_depends_on_a_true_length(tmp_path: Path, flags: dict[str, Any]) -> None:
    # The two logs differ in the length of each job that cannot have ended by the horizon.
    horizon, traces = 20_000, [tmp_path / "a.csv", tmp_path / "b.csv"]
    for version, trace in enumerate(traces):
        same, own = random.Random(1), random.Random(version)
        rows = ["job,submit,gpus,duration,deadline,user,limit,model"]
        for i in range(90):
            submit, long = 300 * i, i % 12 == 1 or 300 * i >= horizon
            length = own.uniform(2, 20) * horizon if long else same.uniform(50, 900)
            model = same.choice(["ResNet-18", "A2C", "DLRM"])
            rows.append(f"j{i},{submit},{1 + (i % 5 == 0)},{length},{submit + 5000},u{i % 3},{3600 * (i % 4)},{model}")
        trace.write_text("\n".join(rows))
    hidden = [play_until(trace, horizon, run_times="hidden", **flags) for trace in traces]
    assert len(hidden[0]) > 40
    assert data_equivalence(*hidden, exact=True)
    assert not data_equivalence(*(play_until(trace, horizon, **flags) for trace in traces), exact=True)


def test_the_end_gives_the_schedule_and_metrics(env: RoostEnv) -> None:
    with RoostEnv(episodes=3, seed=7, estimate_error=0.3, raw_state=True) as raw:
        (plain, _), (seen, info), over = env.reset(seed=1), raw.reset(seed=1), False
        while not over:
            np.testing.assert_array_equal(seen["features"], plain)
            assert "result" not in info
            plain, *_, plain_info = env.step(info["packer_action"])
            seen, _, over, _, info = raw.step(info["packer_action"])
    result = info["result"]
    assert "result" not in plain_info
    assert result == env.result()
    assert result.metrics["cost"] == pytest.approx(info["cost"])
    assert result.metrics["mean_jct"] == pytest.approx(np.mean([row["end"] - row["submit"] for row in result.schedule]))
    assert result.metrics["energy"] == pytest.approx(sum(row["energy"] for row in result.schedule))
    env.reset()
    assert env.result() is None


def test_the_vector_env_equals_gymnasiums_own_over_single_envs(tmp_path: Path) -> None:
    trace = tmp_path / "jobs.csv"
    trace.write_text("submit,gpus,duration\n" + "".join(f"{10 * i},{1 + i % 2},{50 + 7 * i}\n" for i in range(9)))
    ours, theirs = (
        gymnasium.make_vec("Roost-v0", 3, mode, trace=trace, cluster="v100=1x2,t4=1x2", raw_state=True)
        for mode in ("vector_entry_point", "sync")
    )
    assert data_equivalence(ours.reset(seed=4), theirs.reset(seed=4), exact=True)
    ours.action_space.seed(0)
    ends = 0
    for step in range(80):
        if step == 5:
            got, want = (e.reset(options={"reset_mask": np.array([False, True, False])})[0] for e in (ours, theirs))
            assert data_equivalence(got, want, exact=True)
        actions = ours.action_space.sample()
        outcome = ours.step(actions)
        assert data_equivalence(outcome, theirs.step(actions), exact=True)
        ends += outcome[2].sum()
    assert ends >= 6
    ours.close()
    theirs.close()


def test_ordinary_wrappers_add_a_feature_and_replace_the_reward() -> None:
    class Makespan(gymnasium.Wrapper):
        def step(self, action: Any) -> Any:
            seen, _, terminated, truncated, info = self.env.step(action)
            reward = -max(row["end"] for row in info["result"].schedule) if terminated else 0
            return seen, reward, terminated, truncated, info

    env = RoostEnv(episodes=1, raw_state=True)
    space = gymnasium.spaces.Dict({**env.observation_space, "hour": gymnasium.spaces.Box(0, 24, (1,), np.float64)})
    with Makespan(TransformObservation(env, lambda seen: seen | {"hour": seen["clock"] / 3600 % 24}, space)) as wrapped:
        (seen, info), over, total = wrapped.reset(), False, 0
        while not over:
            seen, reward, over, _, info = wrapped.step(info["packer_action"])
            total += reward
    assert seen in space
    assert total == -seen["clock"]


def test_stable_baselines_learns_from_the_raw_state(tmp_path: Path) -> None:
    trace = tmp_path / "jobs.csv"
    trace.write_text("submit,gpus,duration\n0,1,10\n0,1,20\n0,1,30\n")
    envs = RoostVecEnv(2, trace=trace, cluster="v100=1x1", raw_state=True, max_jobs=48)
    assert A2C("MultiInputPolicy", envs, policy_kwargs={"net_arch": []}).learn(20).num_timesteps == 20
    envs.close()


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"max_jobs": 3}, "max-jobs: 3 is not between 48"), ({"jct_weight": 0, "deadline_weight": 0}, "all the weights")],
)
def test_bad_options_are_refused(flags: dict[str, Any], message: str) -> None:
    with pytest.raises(RoostError, match=message):
        RoostVectorEnv(2, episodes=1, raw_state=True, **flags)

"""An attention policy on the raw state: `train` it, `eval` it beside Roost's own, and `serve` it."""

import argparse
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import roost_gym

TIMES = {"age", "waited", "left", "due_in", "ends_in", "drained_in"}
INPUTS = {
    "jobs": ["running", "gpus", "weight", "age", "waited", "left", "has_deadline", "due_in", "ends_in", "pace"],
    "nodes": ["gpus", "free", "drained_in", "speed"],
}


class Attention(nn.Module):
    """Each candidate starts from its features and its job, and attends to all jobs and nodes."""

    def __init__(self, columns: dict[str, tuple[str, ...]], width: int = 32) -> None:
        super().__init__()
        self.columns = columns
        self.embed = nn.ModuleDict({kind: nn.Linear(len(names), width) for kind, names in INPUTS.items()})
        self.candidate = nn.Linear(len(columns["features"]), width)
        self.attend = nn.MultiheadAttention(width, num_heads=2, batch_first=True)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))

    def tokens(self, seen: dict[str, Tensor], kind: str) -> tuple[Tensor, Tensor]:
        """Embed the jobs or the nodes, with times in mean ideal times. Also return which rows are padding."""
        rows = seen[kind][:, : int(seen[kind][..., 0].sum(1).max())]
        values = rows[..., [self.columns[kind].index(name) for name in INPUTS[kind]]]
        mean_ideal = seen["totals"][:, self.columns["totals"].index("mean_ideal"), None, None]
        values = torch.where(torch.tensor([name in TIMES for name in INPUTS[kind]]), values / mean_ideal, values)
        return self.embed[kind](values.asinh()).relu(), rows[..., 0] == 0

    def forward(self, observations: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Return the score of each row, and the value of the state, for a batch."""
        seen = {name: torch.as_tensor(array) for name, array in observations.items()}
        (jobs, no_job), (nodes, no_node) = self.tokens(seen, "jobs"), self.tokens(seen, "nodes")
        blank = nn.functional.pad(jobs, (0, 0, 0, 1))  # for the index -1, of the candidate that waits
        x = self.candidate(seen["features"][..., :-1]) + blank[torch.arange(len(jobs))[:, None], seen["candidate_job"]]
        world, padding = torch.cat([jobs, nodes], 1), torch.cat([no_job, no_node], 1)
        x = x + self.attend(x, world, world, key_padding_mask=padding, need_weights=False)[0]
        (scores, values), legal = self.head(x).unbind(-1), seen["features"][..., -1]
        return scores.masked_fill(legal == 0, -1e9), (values * legal).sum(1) / legal.sum(1).clamp(min=1)

    @torch.no_grad()
    def score(self, observation: dict[str, Any], info: dict[str, Any]) -> Any:
        """The policy, as `evaluate` and `Scorer` take it."""
        return self({name: array[None] for name, array in observation.items()})[0][0].numpy()


def train(updates: int) -> Attention:
    """Imitate the packer at first, and hand over to the rewards by degrees, with a one-step actor-critic."""
    envs = roost_gym.RoostVectorEnv(32, raw_state=True, seed=2)  # eval plays the episodes of seed 1
    model = Attention(envs.columns)
    optimiser = torch.optim.Adam(model.parameters())
    seen, info = envs.reset(seed=0)
    for update in range(updates):
        left = 1 - update / updates
        scores, value = model(seen)
        choice = Categorical(logits=scores)
        action, imitation = choice.sample(), -choice.log_prob(torch.as_tensor(info["packer_action"]))
        playing = torch.as_tensor(envs.action_masks().any(1))  # the step after an episode's last only resets
        seen, reward, terminated, _, info = envs.step(action.numpy())
        with torch.no_grad():  # an episode has 200 jobs, so a late one costs about 1
            target = 200 * torch.as_tensor(reward).float() + 0.9 * model(seen)[1] * ~torch.as_tensor(terminated)
        error = target - value
        loss = left * imitation - error.detach() * choice.log_prob(action) + error**2 / 2
        optimiser.param_groups[0]["lr"] = 0.005 * left
        optimiser.zero_grad()
        (loss * playing).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
    envs.close()
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["train", "eval", "serve"])
    parser.add_argument("--model", type=Path, default=Path("attention.pt"))
    parser.add_argument("--updates", type=int, default=1500)
    parser.add_argument("--episodes", type=int, default=50)
    parser.add_argument("--port", type=int, default=9000)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)  # more only slow a network this small
    if arguments.command == "train":
        model = train(arguments.updates)
        torch.save((model.columns, model.state_dict()), arguments.model)
        raise SystemExit
    columns, weights = torch.load(arguments.model)
    model = Attention(columns)
    model.load_state_dict(weights)
    if arguments.command == "eval":
        print(roost_gym.evaluate({"attention": model.score}, raw_state=True, episodes=arguments.episodes))
    else:
        scorer = roost_gym.Scorer(model.score, raw_state=True, port=arguments.port)
        print(f"Now run: roost serve --scorer {scorer.url}", flush=True)
        scorer.serve_forever()

package core

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/shadow"
)

// Setup returns how the server schedules at present.
func (c *Core) Setup() shadow.Setup {
	return shadow.Setup{Profile: c.config.Profile, Rules: c.config.Rules, Roost: *c.active.Load(), Candidate: c.candidate.Load()}
}

// Reload makes later decisions use other options, unless the policy refuses them.
func (c *Core) Reload(options agent.Options) error {
	player, err := c.config.player(options)
	if err != nil {
		return err
	}
	c.active.Store(player)
	return c.announce(true)
}

// SetCandidate has replays score a checkpoint beside the active policy. It decides nothing.
func (c *Core) SetCandidate(name string, checkpoint *checkpoints.Checkpoint) error {
	policy, options := c.config.Policy, c.active.Load().Options
	if !hasNetwork(policy) {
		policy = "agent"
	}
	options.Checkpoint = checkpoint
	player, err := newPlayer(policy, options, name)
	if err != nil {
		return err
	}
	return c.announce(c.candidate.Swap(player) != nil)
}

func hasNetwork(policy string) bool { return policy == "agent" || policy == "network" }

// player returns the one that decides.
func (c *Config) player(options agent.Options) (*shadow.Player, error) {
	if c.NewPolicy != nil {
		return &shadow.Player{Policy: c.Policy, Options: options, New: c.NewPolicy}, nil
	}
	return newPlayer(c.Policy, options, c.CheckpointName)
}

func newPlayer(policy string, options agent.Options, name string) (*shadow.Player, error) {
	if _, err := agent.New(policy, options); err != nil {
		return nil, err
	}
	player := &shadow.Player{Policy: policy, Options: options}
	if !hasNetwork(policy) {
		return player, nil
	}
	shipped, err := checkpoints.Default()
	if err != nil {
		return nil, err
	}
	id := identify(cmp.Or(options.Checkpoint, shipped))
	if name == "" && id == identify(shipped) {
		name = "shipped"
	}
	player.Checkpoint = &api.Checkpoint{Name: strings.ToValidUTF8(cmp.Or(name, "unnamed"), "?"), ID: id}
	return player, nil
}

// identify returns "" for a checkpoint that a program has put together, and that no file could hold.
func identify(checkpoint *checkpoints.Checkpoint) string {
	file, err := checkpoint.Encode()
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(file)
	return hex.EncodeToString(sum[:6])
}

func (c *Core) policy(reloaded bool) api.Policy {
	p := api.Policy{Policy: c.config.Policy, Reloaded: reloaded, Checkpoint: c.active.Load().Checkpoint}
	if candidate := c.candidate.Load(); candidate != nil {
		p.Candidate = candidate.Checkpoint
	}
	if shares := c.config.Rules.FairShare; shares != nil {
		p.FairShare = &api.FairShare{Weights: shares.Weights, Quotas: shares.Quotas}
	}
	return p
}

func (c *Core) announce(reloaded bool) error {
	return c.write(func(e *edit) { e.emit(api.EventPolicy, c.policy(reloaded)) })
}

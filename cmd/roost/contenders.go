package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/serve"
	"github.com/roost/roost/trainer"
	"github.com/roost/roost/trainer/bridge"
)

// contenderFlags say what an evaluation compares.
type contenderFlags struct {
	policies        []string
	checkpoints     []string
	learned         agentFlags
	choices, caFile string
	token           tokenFlags

	networks []trainer.Contender // one for each checkpoint, named after its file
}

func (f *contenderFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.policies, "policy", []string{"agent", "packer", "sjf", "edf", "fifo"},
		"`names`, of: "+strings.Join(agent.Names(), ", ")+"; logged, the starts in the trace; or the URL of a server. A real log adds backfill and logged to the default")
	flags.StringArrayVar(&f.checkpoints, "checkpoint", nil, "`file` with a trained network, or \"shipped\", the default; repeat it for a row each")
	f.learned.registerOptions(cmd)
	flags.StringVar(&f.choices, "choices", "", "JSON `file` with the actions that other policies took in roost gym, as the Python package writes it")
	f.token.register(cmd)
	flags.StringVar(&f.caFile, "ca-file", "", "PEM `file` with the authorities to trust for a server (default: the system's)")
}

// loadCheckpoints also settles the objective, which may be the first one's.
func (f *contenderFlags) loadCheckpoints(cmd *cobra.Command, objective *objectiveFlags) (agent.Options, error) {
	options := f.learned.options
	for i, path := range f.checkpoints {
		if path == "shipped" {
			path = ""
		}
		checkpoint, err := loadCheckpoint(path)
		if err != nil {
			return options, err
		}
		f.networks = append(f.networks, trainer.Contender{Name: f.shortName(i), Checkpoint: checkpoint, Objective: objective.weightsFor(cmd, checkpoint)})
	}
	if len(f.networks) == 0 {
		return f.learned.load()
	}
	options.Checkpoint = f.networks[0].Checkpoint
	objective.adopt(cmd, options.Checkpoint)
	for i, n := range f.networks {
		if trained := n.Checkpoint.Objective.Weights(); f.checkpoints[i] != "" && trained != objective.weights {
			note(cmd, fmt.Sprintf("%s was trained with %s, and is judged with %s", f.checkpoints[i], differences(trained, objective.weights), values(objective.weights, trained)))
		}
	}
	return options, nil
}

// shortName is the i-th checkpoint's without its folder and extension, unless another has the same.
func (f *contenderFlags) shortName(i int) string {
	stem := func(path string) string {
		return strings.TrimSuffix(filepath.Base(cmp.Or(path, "shipped")), filepath.Ext(path))
	}
	path := f.checkpoints[i]
	if slices.ContainsFunc(f.checkpoints, func(other string) bool { return other != path && stem(other) == stem(path) }) {
		return path
	}
	return stem(path)
}

func hasNetwork(policy string) bool { return policy == "agent" || policy == "network" }

func (f *contenderFlags) load(episodes int) (contenders []trainer.Contender, err error) {
	several := len(f.networks) > 1
	if several && !slices.ContainsFunc(f.policies, hasNetwork) {
		return nil, errors.New("checkpoint: no policy would use them; add agent or network to --policy")
	}
	contenders, err = f.loadChoices(episodes)
	if err != nil {
		return nil, err
	}
	for _, name := range f.policies {
		switch {
		case strings.Contains(name, "://"):
			server, err := f.server(name)
			if err != nil {
				return nil, err
			}
			contenders = append(contenders, server)
		case several && hasNetwork(name):
			for _, n := range f.networks {
				n.Name, n.Policy = name+":"+n.Name, name
				contenders = append(contenders, n)
			}
		default:
			contenders = append(contenders, trainer.Contender{Name: name})
		}
	}
	return contenders, nil
}

func (f *contenderFlags) loadChoices(episodes int) ([]trainer.Contender, error) {
	if f.choices == "" {
		return nil, nil
	}
	file, err := os.Open(f.choices)
	if err != nil {
		return nil, fmt.Errorf("choices: %w", err)
	}
	defer file.Close()
	contenders, err := bridge.ReadChoices(file, episodes)
	if err != nil {
		return nil, fmt.Errorf("choices: %s: %w", f.choices, err)
	}
	return contenders, nil
}

// server takes the URL of a server, or of its route for decisions.
func (f *contenderFlags) server(address string) (c trainer.Contender, err error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return c, fmt.Errorf("policy: %q is not a URL that starts with http:// or https://", address)
	}
	replay := serve.Replay{Server: strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/v1/decide")}
	replay.Token, err = f.token.load()
	if err != nil {
		return c, err
	}
	replay.Authorities, err = loadAuthorities(f.caFile)
	return trainer.Contender{Name: parsed.Redacted(), Play: func(ctx context.Context, gym *env.Gym, _ int, seed uint64) (env.Result, error) {
		return replay.Play(ctx, gym, seed)
	}}, err
}

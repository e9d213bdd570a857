package main

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/cmd/roost/internal/accounts"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/trainer"
)

// rulesFlags are the rules that hold for every policy, in the gym and in a server.
type rulesFlags struct {
	objective  objectiveFlags
	maxWait    time.Duration
	guardShare float64
	fairShare  bool
	accounts   string
	shares     *env.FairShare // as read from accounts, or recalled from a checkpoint
}

func (f *rulesFlags) register(cmd *cobra.Command, maxWait time.Duration) {
	flags := cmd.Flags()
	f.objective.register(cmd)
	flags.DurationVar(&f.maxWait, "max-wait", maxWait, "reserve GPUs for a job that has waited this long; 0 turns the starvation guard off")
	flags.Float64Var(&f.guardShare, "guard-share", env.DefaultGuardShare, "the most of the cluster that jobs started by the guard may hold; 0 is one job at a time, and 1 strict order of age")
	flags.BoolVar(&f.fairShare, "fair-share", false, "let no job of an account above its share pass one of an account below its share")
	flags.StringVar(&f.accounts, "accounts", "", "`file` with the columns account, weight and quota; turns --fair-share on (default: equal shares)")
}

func (f *rulesFlags) load(cmd *cobra.Command) (env.Rules, error) {
	if f.accounts != "" && f.shares == nil {
		shares, notes, err := accounts.Load(f.accounts)
		if err != nil {
			return env.Rules{}, err
		}
		note(cmd, notes...)
		f.shares = shares
	}
	rules := env.Rules{MaxWait: f.maxWait.Seconds(), FairShare: f.shares}
	rules.SetObjective(f.objective.weights)
	// To env, zero stands for the default. Any share of less than one GPU leaves the guard one job.
	rules.GuardShare = cmp.Or(f.guardShare, 1/float64(2*env.MaxGPUs))
	if f.fairShare && f.shares == nil {
		rules.FairShare = &env.FairShare{}
	}
	return rules, f.objective.weights.Validate()
}

// ownerNotes say where the jobs lack what the options rely on.
func ownerNotes(episodes []trainer.Episode) (notes []string) {
	owners, limits := map[string]bool{}, false
	for _, e := range episodes {
		for i := range e.Jobs {
			job := &e.Jobs[i]
			owners[cmp.Or(job.Account, job.User)], limits = true, limits || job.Limited()
		}
	}
	delete(owners, "")
	options := episodes[0].Options
	if options.HiddenRunTimes && len(owners) == 0 {
		notes = append(notes, "no job has a user or an account, so hidden run times cannot be learned from its owner's other jobs")
	}
	if options.HiddenRunTimes && !limits {
		notes = append(notes, "no job has a time limit, so hidden run times are learned from like jobs alone")
	}
	if options.FairShare == nil {
		return notes
	}
	if len(owners) == 0 {
		return append(notes, "no job has an account or a user, so fair share has nobody to share among")
	}
	unused := slices.DeleteFunc(slices.Sorted(maps.Keys(options.FairShare.Weights)), func(name string) bool { return owners[name] })
	if len(unused) > 0 {
		notes = append(notes, "--accounts names accounts that no job has: "+human.Some(unused))
	}
	return notes
}

package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/trainer"
)

// The groups of flags that several commands share. Each has register, which
// adds its flags to a command, and load, which turns them into values.

type profileFlags struct {
	path         string
	predictPairs bool
}

func (f *profileFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "profile", "", "`file` of speeds, in Roost's format or Gavel's (default: the built-in, modelled catalogue)")
	cmd.Flags().BoolVar(&f.predictPairs, "predict-pairs", false, "let pairs that the profile lacks share GPUs, at predicted speeds")
}

func (f *profileFlags) load() (p *profile.Profile, err error) {
	p = profile.Builtin()
	if f.path != "" {
		p, err = profile.Load(f.path)
		if err != nil {
			return nil, err
		}
	}
	if f.predictPairs {
		p = p.WithPredictedPairs()
	}
	return p, nil
}

type clusterFlags struct {
	profile profileFlags
	spec    string
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	f.profile.register(cmd)
	cmd.Flags().StringVar(&f.spec, "cluster", trace.DefaultCluster, "a file, or `TYPE=NODESxGPUS,…`")
}

// load prints the reader's notes to standard error.
func (f *clusterFlags) load(cmd *cobra.Command) (*env.Cluster, error) {
	speeds, err := f.profile.load()
	if err != nil {
		return nil, err
	}
	nodes, notes, err := trace.LoadClusterWithNotes(f.spec)
	if err != nil {
		return nil, err
	}
	note(cmd, notes...)
	return env.NewCluster(nodes, speeds)
}

// readerFlags supply what a trace file does not say.
type readerFlags struct{ options trace.Options }

func (f *readerFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.options.Columns, "columns", "", "FIELD=COLUMN,… to map a table's columns, as in gpus=cards or gpus=percent*workers/100; or NAME,… to name those of a table with no header")
	cmd.Flags().StringVar(&f.options.Dates, "dates", "", "dmy or mdy, for dates such as 01/02/2024")
	cmd.Flags().StringVar(&f.options.Decimal, "decimal", "", "point or comma, for numbers such as 1,234")
	cmd.Flags().IntVar(&f.options.ShardsPerGPU, "shards-per-gpu", 0, "how many of Slurm's shards make one GPU (default 4)")
}

func (f *readerFlags) load(path string, speeds *profile.Profile) ([]trace.Trace, error) {
	options := f.options
	options.Profile = speeds
	return trace.Load(path, options)
}

type agentFlags struct {
	checkpoint string
	options    agent.Options
}

func (f *agentFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.checkpoint, "checkpoint", "", "`file` with a trained network (default: the shipped policy)")
	f.registerOptions(cmd)
}

func (f *agentFlags) registerOptions(cmd *cobra.Command) {
	f.options = agent.DefaultOptions()
	cmd.Flags().Float64Var(&f.options.MinConfidence, "min-confidence", f.options.MinConfidence, "below this confidence the packer decides for the agent")
	cmd.Flags().IntVar(&f.options.LookAhead, "look-ahead", f.options.LookAhead, "`steps` that the agent may simulate for one decision; 0 for none")
}

// load reads the checkpoint anew each time.
func (f *agentFlags) load() (options agent.Options, err error) {
	options = f.options
	options.Checkpoint, err = loadCheckpoint(f.checkpoint)
	return options, err
}

// loadCheckpoint takes an empty path for the shipped policy.
func loadCheckpoint(path string) (*checkpoints.Checkpoint, error) {
	if path == "" {
		return checkpoints.Default()
	}
	checkpoint, err := checkpoints.Load(path)
	if err != nil {
		return nil, err
	}
	if err := agent.Check(checkpoint); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return checkpoint, nil
}

// workloadFlags name the episodes to run.
type workloadFlags struct {
	cluster       clusterFlags
	reader        readerFlags
	rules         rulesFlags
	stops         stopFlags
	trace         string
	scenario      string
	episodes      int
	estimateError float64
	runTimes      string
	seed          uint64
}

// register takes the number of episodes to generate where no trace is given.
func (f *workloadFlags) register(cmd *cobra.Command, episodes int) {
	f.cluster.register(cmd)
	f.reader.register(cmd)
	f.rules.register(cmd, 0)
	f.stops.register(cmd)
	cmd.Flags().StringVar(&f.trace, "trace", "", "a `file`, or a folder whose files are one episode each (default: a generated workload)")
	cmd.Flags().StringVar(&f.scenario, "scenario", "", "a generated workload with its own cluster and profile: "+strings.Join(trace.Scenarios(), ", "))
	cmd.Flags().IntVar(&f.episodes, "episodes", episodes, "how many episodes to generate, where there is no --trace")
	cmd.Flags().Float64Var(&f.estimateError, "estimate-error", 0, "show policies each job's work times exp(`SIGMA` × a standard normal)")
	cmd.Flags().StringVar(&f.runTimes, "run-times", "known", "known, or hidden: policies then see no job's work until it has ended")
	cmd.Flags().Uint64Var(&f.seed, "seed", 1, "seed of all that is drawn at random")
}

func (f *workloadFlags) options(cmd *cobra.Command) (env.Options, error) {
	if f.runTimes != "" && f.runTimes != "known" && f.runTimes != "hidden" {
		return env.Options{}, fmt.Errorf("run-times: %q is neither known nor hidden", f.runTimes)
	}
	failures, err := f.stops.failures(cmd)
	if err != nil {
		return env.Options{}, err
	}
	rules, err := f.rules.load(cmd)
	return env.Options{
		Rules: rules, EstimateError: f.estimateError, HiddenRunTimes: f.runTimes == "hidden",
		Restart: f.stops.restart.seconds, Failures: failures,
	}, err
}

// origin tells the reader of a report where the jobs came from.
func (f *workloadFlags) origin() string {
	switch {
	case f.scenario != "":
		return fmt.Sprintf("Jobs and deadlines were drawn for the scenario %s, with seed %d.", f.scenario, f.seed)
	case f.trace == "":
		return fmt.Sprintf("Jobs and deadlines were drawn by the generator, with seed %d.", f.seed)
	}
	return fmt.Sprintf("The jobs are those of %s.", f.trace)
}

// load returns the episodes, and prints what was assumed to standard error.
func (f *workloadFlags) load(cmd *cobra.Command) ([]trainer.Episode, error) {
	return f.loadFrom(cmd, f.trace, f.seed)
}

// loadFrom reads the episodes at path, or if that is empty generates them from the seed.
func (f *workloadFlags) loadFrom(cmd *cobra.Command, path string, seed uint64) ([]trainer.Episode, error) {
	if err := prepareOutputs(cmd); err != nil {
		return nil, err
	}
	options, err := f.options(cmd)
	if err != nil {
		return nil, err
	}
	var (
		episodes []trainer.Episode
		traces   []trace.Trace
	)
	if f.scenario != "" || path == "" {
		episodes, err = f.draw(cmd, options, seed)
	} else {
		episodes, traces, err = f.read(cmd, path, options)
	}
	if err != nil {
		return nil, err
	}
	note(cmd, ownerNotes(episodes)...)
	return episodes, f.stops.addOutages(cmd, episodes, traces, f.reader.options)
}

func (f *workloadFlags) draw(cmd *cobra.Command, options env.Options, seed uint64) ([]trainer.Episode, error) {
	if f.scenario != "" {
		for _, other := range []string{"trace", "valid", "cluster", "profile"} {
			if cmd.Flags().Changed(other) {
				return nil, fmt.Errorf("--scenario brings its own jobs, cluster and profile: leave out --%s", other)
			}
		}
		note(cmd, "the scenario's jobs and deadlines are drawn, and its speeds are modelled")
		return trainer.ScenarioEpisodes(f.scenario, f.episodes, options, seed)
	}
	cluster, err := f.cluster.load(cmd)
	if err != nil {
		return nil, err
	}
	note(cmd, "no --trace was given, so jobs and deadlines are drawn by the generator")
	return trainer.GeneratedEpisodes(cluster, f.episodes, options, seed)
}

func (f *workloadFlags) read(cmd *cobra.Command, path string, options env.Options) ([]trainer.Episode, []trace.Trace, error) {
	cluster, err := f.cluster.load(cmd)
	if err != nil {
		return nil, nil, err
	}
	traces, err := f.reader.load(path, cluster.Profile())
	if err != nil {
		return nil, nil, err
	}
	if spec := defaultClusterFor(traces); spec != trace.DefaultCluster && !cmd.Flags().Changed("cluster") {
		note(cmd, "no --cluster was given, and the default cannot hold the largest job, so the cluster is "+spec)
		nodes, err := env.ParseCluster(spec)
		if err == nil {
			cluster, err = env.NewCluster(nodes, cluster.Profile())
		}
		if err != nil {
			return nil, nil, err
		}
	}
	episodes, notes := trainer.TraceEpisodes(cluster, traces, options)
	note(cmd, notes...)
	return episodes, traces, nil
}

// defaultClusterFor multiplies the default cluster's nodes until its V100s hold
// the largest job. A job above mostGPUs is likelier a mistake, and gets its error.
func defaultClusterFor(traces []trace.Trace) string {
	// The default cluster has 16 V100s, and 32 times that is beyond nearly any real job.
	const v100s, mostGPUs = 16, 512
	n := 1
	for _, t := range traces {
		for i := range t.Jobs {
			if gpus := t.Jobs[i].GPUs; gpus <= mostGPUs {
				n = max(n, (gpus+v100s-1)/v100s)
			}
		}
	}
	return fmt.Sprintf("t4=%[2]dx4,v100=%[2]dx8,a10=%[2]dx4,a100=%[1]dx8,h100=%[1]dx8", n, 2*n)
}

func note(cmd *cobra.Command, notes ...string) {
	for _, text := range notes {
		cmd.PrintErrln("note:", text)
	}
}

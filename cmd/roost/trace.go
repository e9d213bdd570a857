package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
)

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace",
		Short: "Convert a trace, describe it, or cut it into episodes",
		Long: "Formats are recognised by content, plain or gzipped: Roost's CSV, Slurm's sacct -P and --json,\n" +
			"PBS's accounting log, kubectl get pods -o json, the Standard Workload Format, Gavel, Hydra,\n" +
			"Philly, Alibaba, Muri, Chronus and ElasticFlow. --columns maps any other table.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(traceConvertCommand(), traceStatsCommand(), traceEpisodesCommand())
	return cmd
}

// traceArguments are the traces that a command names, as arguments or by --trace.
type traceArguments struct {
	reader readerFlags
	path   string
}

func (f *traceArguments) register(cmd *cobra.Command) {
	f.reader.register(cmd)
	cmd.Flags().StringVar(&f.path, "trace", "", "the `path` to read, in place of an argument")
}

// load also prints the readers' notes to standard error.
func (f *traceArguments) load(cmd *cobra.Command, paths []string, speeds *profile.Profile) (all []trace.Trace, err error) {
	if len(paths) == 0 && f.path == "" {
		return nil, errors.New("name the trace to read, as in: " + cmd.CommandPath() + " jobs.csv")
	}
	if len(paths) == 0 {
		paths = []string{f.path}
	}
	for _, path := range paths {
		traces, err := f.reader.load(path, speeds)
		if err != nil {
			return nil, err
		}
		all = append(all, traces...)
	}
	for _, t := range all {
		for _, text := range t.Notes {
			note(cmd, t.Name+": "+text)
		}
	}
	return all, nil
}

func (f *traceArguments) loadOn(cmd *cobra.Command, paths []string, cluster *clusterFlags) ([]trace.Trace, *env.Cluster, error) {
	c, err := cluster.load(cmd)
	if err != nil {
		return nil, nil, err
	}
	traces, err := f.load(cmd, paths, c.Profile())
	return traces, c, err
}

func traceConvertCommand() *cobra.Command {
	var (
		source traceArguments
		speeds profileFlags
	)
	cmd := &cobra.Command{
		Use:   "convert FILE",
		Short: "Print a trace of any known format as Roost's CSV",
		Example: "  roost trace convert sacct.txt > jobs.csv\n" +
			"  roost trace convert sheet.csv --columns 'submit=Queued,gpus=Cards,duration=Runtime:min'",
		Args: cobra.MaximumNArgs(1),
	}
	source.register(cmd)
	speeds.register(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := speeds.load()
		if err != nil {
			return err
		}
		traces, err := source.load(cmd, args, p)
		if err != nil {
			return err
		}
		if len(traces) > 1 {
			return fmt.Errorf("convert takes one file, and the folder holds %d", len(traces))
		}
		t := traces[0]
		note(cmd, fmt.Sprintf("%s: %s's format; kept %d of %d rows, skipped %d", t.Name, t.Format, len(t.Jobs), t.Rows, t.Rows-len(t.Jobs)))
		return trace.Write(cmd.OutOrStdout(), t.Jobs)
	}
	return cmd
}

func traceStatsCommand() *cobra.Command {
	var (
		source  traceArguments
		cluster clusterFlags
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:     "stats PATH…",
		Short:   "Describe a workload and its load on a cluster",
		Example: "  roost trace stats sacct.txt --cluster a100=4x8",
	}
	source.register(cmd)
	cluster.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON in place of the table")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		traces, c, err := source.loadOn(cmd, args, &cluster)
		if err != nil {
			return err
		}
		stats := trace.Describe(traces, c)
		for _, text := range stats.Warnings {
			cmd.PrintErrln("warning:", text)
		}
		if asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(stats)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), stats)
		return err
	}
	return cmd
}

type recipeFlags struct {
	recipe            trace.Recipe
	split             []int
	loads             []float64
	shortest, longest time.Duration
}

func (f *recipeFlags) register(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.recipe.Jobs, "jobs", 200, "jobs in an episode")
	cmd.Flags().IntSliceVar(&f.split, "split", nil, "`TRAIN,VALID,TEST`: how many episodes to draw for each (default: cut end to end)")
	cmd.Flags().Float64SliceVar(&f.loads, "load", nil, "load to stretch arrivals to, or a range `LOW,HIGH` to draw it from (default 0.7,1.3)")
	cmd.Flags().Float64Var(&f.recipe.Deadlines, "deadlines", 0.7, "`share` of jobs that get a drawn deadline, in a trace that has none")
	cmd.Flags().DurationVar(&f.shortest, "shortest", 0, "lengthen jobs whose ideal time is below this")
	cmd.Flags().DurationVar(&f.longest, "longest", 0, "shorten jobs whose ideal time is above this")
	cmd.Flags().BoolVar(&f.recipe.KnownOnly, "known-only", false, "leave out jobs whose model or size the profile lacks")
}

func (f *recipeFlags) load() (trace.Recipe, error) {
	r := f.recipe
	r.Shortest, r.Longest = f.shortest.Seconds(), f.longest.Seconds()
	switch {
	case len(f.split) != 0 && len(f.split) != 3:
		return r, errors.New("--split takes three numbers, as in 600,50,100")
	case len(f.loads) > 2 || slices.Contains(f.loads, 0):
		return r, errors.New("--load takes a number above 0 or a range, as in 0.7,1.3")
	case r.Deadlines < 0:
		return r, errors.New("--deadlines takes a share between 0 and 1")
	case r.Deadlines == 0:
		r.Deadlines = -1
	}
	if len(f.split) > 0 {
		r.Train, r.Valid, r.Test = f.split[0], f.split[1], f.split[2]
	}
	if len(f.loads) > 0 {
		r.MinLoad, r.MaxLoad = f.loads[0], f.loads[len(f.loads)-1]
	}
	return r, nil
}

func traceEpisodesCommand() *cobra.Command {
	var (
		source  traceArguments
		cluster clusterFlags
		recipe  recipeFlags
		out     string
		seed    uint64
	)
	cmd := &cobra.Command{
		Use:     "episodes PATH…",
		Short:   "Cut long traces into training, validation and test episodes",
		Example: "  roost trace episodes sacct.txt --cluster a100=4x8 --out episodes",
	}
	source.register(cmd)
	cluster.register(cmd)
	recipe.register(cmd)
	cmd.Flags().StringVar(&out, "out", "episodes", "write the episodes to `DIR`/train, valid and test")
	cmd.Flags().Uint64Var(&seed, "seed", 1, "seed of all that is drawn at random")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := recipe.load()
		if err != nil {
			return err
		}
		traces, c, err := source.loadOn(cmd, args, &cluster)
		if err != nil {
			return err
		}
		episodes, err := trace.Cut(traces, c, r, seed)
		if err != nil {
			return err
		}
		if err := episodes.Save(out); err != nil {
			return err
		}
		note(cmd, episodes.Notes...)
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "wrote %d training, %d validation and %d test episodes under %s\n",
			len(episodes.Train), len(episodes.Valid), len(episodes.Test), out)
		return err
	}
	return cmd
}

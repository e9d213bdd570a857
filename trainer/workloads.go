package trainer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/human"
)

// maxGenerated bounds the episodes generated at once. All are held in memory, and this many already
// take gigabytes.
const maxGenerated = 100_000

// GeneratedEpisodes draws episodes for a cluster from the generator.
func GeneratedEpisodes(cluster *env.Cluster, count int, options env.Options, seed uint64) ([]Episode, error) {
	return draw("generated", count, options, seed, func(seed uint64) (*env.Cluster, []env.Job, error) {
		jobs, err := trace.Generate(trace.Workload{Nodes: cluster.Nodes(), Profile: cluster.Profile()}, seed)
		return cluster, jobs, err
	})
}

// ScenarioEpisodes draws episodes of one of the [trace.Scenarios].
func ScenarioEpisodes(name string, count int, options env.Options, seed uint64) ([]Episode, error) {
	return draw(name, count, options, seed, func(seed uint64) (*env.Cluster, []env.Job, error) {
		return trace.Scenario(name, seed)
	})
}

func draw(name string, count int, options env.Options, seed uint64, one func(uint64) (*env.Cluster, []env.Job, error)) ([]Episode, error) {
	if count < 1 || count > maxGenerated {
		return nil, fmt.Errorf("episodes: %d is not between 1 and %d", count, maxGenerated)
	}
	episodes := make([]Episode, count)
	for i := range episodes {
		cluster, jobs, err := one(EpisodeSeed(seed, i))
		if err != nil {
			return nil, err
		}
		episodes[i] = Episode{Name: fmt.Sprintf("%s-%03d", name, i), Cluster: cluster, Jobs: jobs, Options: options}
	}
	return episodes, nil
}

// TraceEpisodes makes an episode of each trace. The notes say what the readers
// skipped or assumed, and which speeds are not measured ones.
func TraceEpisodes(cluster *env.Cluster, traces []trace.Trace, options env.Options) (episodes []Episode, notes []string) {
	for i := range traces {
		t := &traces[i]
		episodes = append(episodes, Episode{Name: t.Name, Cluster: cluster, Jobs: t.Jobs, Options: options, Where: t.Where})
		for _, note := range t.Notes {
			notes = append(notes, t.Name+": "+note)
		}
	}
	// A folder of traces may give a note for each file; these leave the results on the screen.
	const shown = 12
	if len(notes) > shown {
		notes = append(notes[:shown], fmt.Sprintf("%d more notes on the traces are left out; `roost trace stats FILE` shows a file's", len(notes)-shown))
	}
	return episodes, append(notes, speedNotes(cluster, traces)...)
}

func speedNotes(cluster *env.Cluster, traces []trace.Trace) (notes []string) {
	speeds := cluster.Profile()
	unknown := map[string]bool{}
	var profiled, unknownJobs, otherSize int
	for _, t := range traces {
		for i := range t.Jobs {
			switch job := &t.Jobs[i]; {
			case len(job.RunTimes) > 0:
				continue
			case !speeds.Knows(job.Model):
				unknown[fmt.Sprintf("%q", job.Model)] = true
				unknownJobs++
			case speeds.Predicted(job.Model, job.GPUs):
				otherSize++
			}
			profiled++
		}
	}
	if profiled == 0 {
		return nil
	}
	if speeds.Modelled() {
		notes = append(notes, "the profile's speeds are modelled, not measured; --profile takes your own")
	}
	delete(unknown, `""`)
	if unknownJobs > 0 {
		note := "speeds are predicted for " + human.Count(unknownJobs, "job") + " with no model that the profile knows; such jobs share GPUs only with --predict-pairs"
		if names := slices.Sorted(maps.Keys(unknown)); len(names) > 0 {
			note += " (such as " + strings.Join(names[:min(len(names), 3)], ", ") + ")"
		}
		notes = append(notes, note)
	}
	if otherSize > 0 {
		notes = append(notes, "speeds are predicted for "+human.Count(otherSize, "job")+" of a size at which the model was never measured")
	}
	for t := range cluster.Types() {
		if name := cluster.TypeName(t); !speeds.KnowsType(name) {
			notes = append(notes, fmt.Sprintf("the profile does not know the GPU type %q: jobs with steps cannot use it, and jobs with a duration take it to be an average type", name))
		}
	}
	return notes
}

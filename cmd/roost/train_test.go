package main

import (
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/spf13/cobra"
)

func TestEvalNeverDrawsTheEpisodesOfTraining(t *testing.T) {
	cmd := &cobra.Command{}
	cmd.SetErr(io.Discard)
	f := new(trainFlags)
	f.workload.register(cmd, 3)
	f.config.Seed = f.workload.seed
	if err := f.loadEpisodes(cmd); err != nil {
		t.Fatal(err)
	}
	evaluated, err := f.workload.load(cmd)
	if err != nil {
		t.Fatal(err)
	}
	for _, trained := range slices.Concat(f.config.Train, f.config.Valid) {
		for _, e := range evaluated {
			if reflect.DeepEqual(e.Jobs, trained.Jobs) {
				t.Errorf("eval's %s is training's %s", e.Name, trained.Name)
			}
		}
	}
}

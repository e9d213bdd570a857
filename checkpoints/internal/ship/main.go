// Ship trains the default policy. `make policy` runs it.
//
// It widens the first release's network to all features, teaches it what that network and the packer
// know, trains it with A3C on a mix of workloads as they are served, and calibrates its confidence.
package main

import (
	"context"
	"flag"
	"log"
	"os"

	"github.com/roost/roost/trainer"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	bench := flag.String("bench", "benchmark/bench", "the benchmark's `folder`")
	speeds := flag.String("speeds", "", "Gavel's table of speeds")
	lessons := flag.Int("lessons", 20_000, "updates that imitate the teachers")
	steps := flag.Int64("steps", 30_000_000, "gym steps of A3C")
	out := flag.String("out", "default.safetensors", "the `file` to write")
	flag.Parse()

	mix := loadMix(*bench, *speeds)
	c := trainer.DefaultConfig()
	c.Init = teach(mix, *lessons)
	// The rate is low, as this run is short beside the one whose knowledge the network holds.
	c.Train, c.Valid, c.Steps, c.LearningRate, c.Progress = mix.train(), mix.valid[:10], *steps, 0.0002, os.Stderr
	c.Init = must(trainer.Train(context.Background(), c)).Checkpoint
	// What is kept is the mean of the last weights. To pick by validation would be to pick luck, which is larger there than the gain.
	c.Init.Net = c.Init.Optimizer.Average
	c.Valid, c.Steps, c.Time = mix.valid, 0, 0
	shipped := must(trainer.Train(context.Background(), c)).Checkpoint
	shipped.Latest, shipped.Optimizer = nil, nil
	must(0, shipped.Save(*out))
}

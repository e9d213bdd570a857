package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on a table, all far above real use. The counts bound the memory and the time of a fit, and
// the figures keep products and logarithms of speeds finite.
const (
	maxModels     = 10_000
	maxTypes      = 100
	maxSizes      = 1024 // for one model on one type
	maxNameLength = 200
	maxGPUs       = 1 << 20
	minFigure     = 1e-9
	maxFigure     = 1e9
)

// A Table is the Go form of Roost's profile format. A model and a GPU type
// exist by being named in Speeds or Stages.
type Table struct {
	// Modelled marks figures that come from a model and not from measurement.
	Modelled bool `yaml:"modelled,omitempty"`
	// PredictPairs lets pairs that the table lacks share, at predicted speeds.
	PredictPairs bool `yaml:"predict_pairs,omitempty"`
	// Contention is the stage model's λ: how many times as long work takes when
	// both partners use the GPU, or both the network. Zero counts as 2.
	Contention float64 `yaml:"contention,omitempty"`
	// Capacity is the memory of one GPU of each type, in MiB.
	Capacity map[string]float64 `yaml:"gpu_memory,omitempty"`
	// Watts is the power that one busy GPU of each type draws. See [Profile.Watts] for those left out.
	Watts map[string]float64 `yaml:"gpu_watts,omitempty"`
	// Memory is what each model keeps on each of its GPUs, in MiB.
	Memory map[string]float64 `yaml:"memory,omitempty"`
	// Speeds and Pairs take precedence over what Stages imply.
	Speeds []Speed  `yaml:"speeds,omitempty"`
	Pairs  []Pair   `yaml:"pairs,omitempty"`
	Stages []Stages `yaml:"stages,omitempty"`
}

// A Speed is how fast a model runs with its GPUs to itself.
type Speed struct {
	Model string `yaml:"model"`
	Type  string `yaml:"gpu_type"`
	GPUs  int    `yaml:"gpus"`
	// Spread says that the GPUs are on several nodes.
	Spread bool `yaml:"spread,omitempty"`
	// Steps is steps per second, summed over the workers. Zero means that the
	// model cannot run there.
	Steps float64 `yaml:"steps_per_second"`
}

// A Pair is how fast two jobs of one size run on the same GPUs.
type Pair struct {
	A    string `yaml:"a"`
	B    string `yaml:"b"`
	Type string `yaml:"gpu_type"`
	GPUs int    `yaml:"gpus"`
	// SpeedA and SpeedB are relative to running alone, so at most 1. Zero for
	// both records that the pair fails.
	SpeedA float64 `yaml:"speed_a"`
	SpeedB float64 `yaml:"speed_b"`
}

// Stages divides one step of one worker into its parts, in milliseconds. They
// give the model's speed at every size, and beside any other model that has
// stages on the same type.
type Stages struct {
	Model    string  `yaml:"model"`
	Type     string  `yaml:"gpu_type"`
	Load     float64 `yaml:"load_ms"`
	Forward  float64 `yaml:"forward_ms"`
	Backward float64 `yaml:"backward_ms"`
	// Communicate is the exchange of gradients between two GPUs of one node.
	// One GPU has none, and n GPUs take 2(n−1)/n times as long.
	Communicate float64 `yaml:"communicate_ms,omitempty"`
	// Network is what a step takes longer when those two GPUs are on different
	// nodes. It grows in the same way. Zero counts as Communicate.
	Network float64 `yaml:"network_ms,omitempty"`
	// Deferred is for models, such as ResNet and VGG, that wait for their
	// gradients only before the next forward pass. BERT and GPT wait at once.
	Deferred bool `yaml:"deferred,omitempty"`
}

// A rowError is a fault in one row of a table. Readers add its place in the file.
type rowError struct {
	list  string
	index int
	cause error
}

func (e *rowError) Error() string { return fmt.Sprintf("%s, row %d: %v", e.list, e.index+1, e.cause) }

func (t Table) clone() Table {
	t.Capacity, t.Watts, t.Memory = maps.Clone(t.Capacity), maps.Clone(t.Watts), maps.Clone(t.Memory)
	t.Speeds, t.Pairs, t.Stages = slices.Clone(t.Speeds), slices.Clone(t.Pairs), slices.Clone(t.Stages)
	return t
}

func (s Speed) validate() error {
	if s.Spread && s.GPUs == 1 {
		return fmt.Errorf("spread: one GPU of %q cannot be on several nodes", s.Model)
	}
	return first(checkName("model", s.Model), checkName("gpu_type", s.Type), checkGPUs(s.GPUs),
		checkFigure("steps_per_second", s.Steps, maxFigure))
}

func (p Pair) validate() error {
	if err := first(checkGPUs(p.GPUs), checkFigure("speed_a", p.SpeedA, 1), checkFigure("speed_b", p.SpeedB, 1)); err != nil {
		return err
	}
	if (p.SpeedA == 0) != (p.SpeedB == 0) {
		return fmt.Errorf("speed_a is %v and speed_b is %v: give 0 for both if the pair fails", p.SpeedA, p.SpeedB)
	}
	if p.A == p.B && p.SpeedA != p.SpeedB {
		return fmt.Errorf("speed_a and speed_b differ, though both jobs are %q", p.A)
	}
	return nil
}

func (s Stages) validate() error {
	if s.Forward == 0 {
		return fmt.Errorf("forward_ms: it must be above 0 for %q", s.Model)
	}
	return first(checkName("model", s.Model), checkName("gpu_type", s.Type),
		checkFigure("load_ms", s.Load, maxFigure), checkFigure("forward_ms", s.Forward, maxFigure),
		checkFigure("backward_ms", s.Backward, maxFigure), checkFigure("communicate_ms", s.Communicate, maxFigure),
		checkFigure("network_ms", s.Network, maxFigure))
}

func checkName(field, name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fmt.Errorf("%s: it is empty", field)
	case len(name) > maxNameLength:
		return fmt.Errorf("%s: %.20q… passes the limit of %d bytes", field, name, maxNameLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return fmt.Errorf("%s: %q holds a character that cannot be printed", field, name)
	}
	return nil
}

func checkGPUs(gpus int) error {
	if gpus < 1 || gpus > maxGPUs {
		return fmt.Errorf("gpus: %d is not between 1 and %d", gpus, maxGPUs)
	}
	return nil
}

// checkFigure also refuses NaN, and figures so small that dividing by them overflows.
func checkFigure(field string, value, most float64) error {
	if value == 0 || value >= minFigure && value <= most {
		return nil
	}
	return fmt.Errorf("%s: %v is neither 0 nor between %v and %v", field, value, minFigure, most)
}

func first(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Package checkpoints reads and writes a trained policy as one safetensors file, which
// PyTorch and NumPy can also open. docs/checkpoints.md describes the format.
package checkpoints

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/roost/roost/internal/atomicfile"
	"github.com/roost/roost/models"
)

// Checkpoint is a network, with what is needed to use it and to train it further.
// All its numbers are finite.
type Checkpoint struct {
	Net         *models.Net       // the network that acts: the best that training found
	Features    []string          // the name of each of Net's inputs, in order; it overrides any that Net has
	Objective   Objective         // the cost that Net learned to lower
	Training    map[string]string // the training settings, by name
	Progress    Progress          // how far training got
	Calibration *Calibration      // nil if confidence was never calibrated
	Latest      *models.Net       // the last weights, from which training resumes; may be nil
	Optimizer   *Optimizer        // the state of training at Latest; may be nil
}

// Progress says how much training lies behind a checkpoint.
type Progress struct {
	Updates   int64   `json:"updates"`    // optimiser steps
	Steps     int64   `json:"steps"`      // gym steps
	Seconds   float64 `json:"seconds"`    // wall-clock time
	ValidCost float64 `json:"valid_cost"` // Net's mean cost on the validation episodes
}

// Calibration is what the agent needs to compute its confidence in a decision.
type Calibration struct {
	Weights []float64 `json:"weights"` // the coefficients of a logistic regression
	Low     []float32 `json:"low"`     // for each feature, the bottom of its range in training
	High    []float32 `json:"high"`    // for each feature, the top of that range
	Samples int       `json:"samples"` // how many decisions Weights was fitted to
}

// Load reads the checkpoint at path.
func Load(path string) (*Checkpoint, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	c, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", path, err)
	}
	return c, nil
}

// Save writes the checkpoint to path atomically: on any failure, what was there stays.
func (c *Checkpoint) Save(path string) error {
	data, err := c.Encode()
	if err != nil {
		return fmt.Errorf("checkpoint %s: %w", path, err)
	}
	return atomicfile.Write(path, data)
}

// validate holds the rules that both Encode and Decode enforce, so that what is saved can be loaded.
func (c *Checkpoint) validate() error {
	if c.Net == nil {
		return errors.New("there is no network")
	}
	if _, err := c.Net.WithFeatures(c.Features); err != nil {
		return err
	}
	if l := c.Latest; l != nil && !c.Net.SameShape(l) {
		return fmt.Errorf("the latest network is %s with %d inputs and width %d, but the best is %s with %d and %d",
			l.Architecture(), l.Inputs(), l.Hidden(), c.Net.Architecture(), c.Net.Inputs(), c.Net.Hidden())
	}
	if c.Optimizer != nil {
		if err := c.Optimizer.validate(c.Latest); err != nil {
			return err
		}
	}
	if w := c.Objective.JCTWeight; w < 0 {
		return fmt.Errorf("the objective's jct_weight is negative: %v", w)
	}
	if err := c.Objective.Weights().Validate(); err != nil {
		return fmt.Errorf("the objective's %w", err)
	}
	if p := c.Progress; p.Updates < 0 || p.Steps < 0 || p.Seconds < 0 {
		return fmt.Errorf("progress is negative: %d updates, %d steps, %v seconds", p.Updates, p.Steps, p.Seconds)
	}
	if c.Calibration != nil {
		return c.Calibration.validate(c.Features)
	}
	return nil
}

func (c *Calibration) validate(features []string) error {
	if len(c.Low) != len(features) || len(c.High) != len(features) {
		return fmt.Errorf("the calibration has %d lows and %d highs for %d features", len(c.Low), len(c.High), len(features))
	}
	for i, name := range features {
		if c.Low[i] > c.High[i] {
			return fmt.Errorf("the calibration's range for %.40q runs from %v down to %v", name, c.Low[i], c.High[i])
		}
	}
	if c.Samples < 0 {
		return fmt.Errorf("the calibration has %d samples", c.Samples)
	}
	return nil
}

func checkFinite(tensor string, values []float32) error {
	for i, v := range values {
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return fmt.Errorf("tensor %q holds %v at index %d", tensor, v, i)
		}
	}
	return nil
}

package trainer

import (
	"fmt"

	"github.com/roost/roost/trainer/internal/tensorboard"
)

// A board shows the learning curve in TensorBoard, over gym steps. The zero value shows nothing.
type board struct{ events *tensorboard.Writer }

func (b *board) open(dir string) (err error) {
	if dir == "" {
		return nil
	}
	b.events, err = tensorboard.Create(dir)
	if err != nil {
		return fmt.Errorf("tensorboard: %w", err)
	}
	return nil
}

// show tags each figure as the metrics file names it.
func (b *board) show(p Point) error {
	if b.events == nil {
		return nil
	}
	return b.events.Add(p.Steps, []tensorboard.Scalar{
		{Tag: "valid_cost", Value: p.ValidCost}, {Tag: "best_cost", Value: p.BestCost}, {Tag: "packer_cost", Value: p.PackerCost},
		{Tag: "loss", Value: p.Loss}, {Tag: "updates", Value: float64(p.Updates)}, {Tag: "dropped", Value: float64(p.Dropped)}, {Tag: "seconds", Value: p.Seconds},
	}...)
}

func (b *board) close() error {
	if b.events == nil {
		return nil
	}
	return b.events.Close()
}

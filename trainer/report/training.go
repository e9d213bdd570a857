package report

import "github.com/roost/roost/trainer"

// SaveTraining writes the learning curve of a training, against the packer. The
// notes head the page, and should say where the jobs came from.
func SaveTraining(path string, t *trainer.Training, notes ...string) error {
	page := trainingPage{Notes: append([]string{}, notes...), PackerCost: t.PackerCost, VsPacker: t.VsPacker, Curve: []point{}}
	page.Earlier.Seconds, page.Earlier.Updates = t.Earlier.Seconds, t.Earlier.Updates
	if t.Checkpoint != nil {
		page.Settings = t.Checkpoint.Training
	}
	for _, p := range t.Curve {
		page.Curve = append(page.Curve, point{p.Seconds, p.Updates, p.Steps, p.ValidCost, p.BestCost})
	}
	return save(path, "Roost: learning curve", "training.js", page)
}

// A trainingPage is read by web/training.js.
type trainingPage struct {
	Notes      []string           `json:"notes"`
	Settings   map[string]string  `json:"settings,omitempty"`
	PackerCost float64            `json:"packer_cost"`
	VsPacker   trainer.Difference `json:"vs_packer"`
	Earlier    point              `json:"earlier"`
	Curve      []point            `json:"curve"`
}

type point struct {
	Seconds float64 `json:"seconds"`
	Updates int64   `json:"updates"`
	Steps   int64   `json:"steps"`
	Cost    float64 `json:"cost"`
	Best    float64 `json:"best"`
}

package checkpoints

import (
	"errors"
	"fmt"
	"slices"

	"github.com/roost/roost/models"
)

// Optimizer is what a resumed run needs besides the latest weights. Its networks hold one
// number for each of those weights, and its metadata holds Steps.
type Optimizer struct {
	Steps   int64       `json:"steps"` // how many updates lie behind the rest
	Mean    *models.Net `json:"-"`     // Adam's running mean of the gradient
	Square  *models.Net `json:"-"`     // Adam's running mean of the gradient's square
	Average *models.Net `json:"-"`     // the running mean of the weights, which is what training validates
}

// The prefixes all begin as the latest network's does, so a reader that skips that skips them too.
func (o *Optimizer) parts() []part {
	return []part{
		{latestPrefix + "adam_mean.", &o.Mean},
		{latestPrefix + "adam_square.", &o.Square},
		{latestPrefix + "average.", &o.Average},
	}
}

func (o *Optimizer) validate(latest *models.Net) error {
	if latest == nil {
		return errors.New("there is an optimiser's state, but no latest network")
	}
	if o.Steps < 0 {
		return fmt.Errorf("the optimiser has taken %d steps", o.Steps)
	}
	for _, p := range o.parts() {
		if !latest.SameShape(*p.net) {
			return fmt.Errorf("the tensors %q do not fit the latest network", p.prefix)
		}
	}
	if least := slices.Min(o.Square.Params()); least < 0 {
		return fmt.Errorf("the optimiser's mean squares include %v", least)
	}
	return nil
}

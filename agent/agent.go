package agent

import (
	"fmt"
	"math"
	"slices"

	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
)

// An Agent is the policy for production: the network with look-ahead, and the
// packer where confidence is low. It is not safe for concurrent use.
type Agent struct {
	net           *models.Net
	features      []string // the net's
	network       *Network
	lookAhead     lookAhead
	calibration   *checkpoints.Calibration // nil if there is none
	minConfidence float64
	guesses       bool // the network has met hidden run times, or has a feature that shows when it has not
}

// NewAgent builds the policy "agent".
func NewAgent(o Options) (*Agent, error) {
	if !(o.MinConfidence >= 0 && o.MinConfidence <= 1) {
		return nil, fmt.Errorf("min-confidence: %v is not between 0 and 1", o.MinConfidence)
	}
	if o.LookAhead < 0 {
		return nil, fmt.Errorf("look-ahead: %d is below 0", o.LookAhead)
	}
	checkpoint, err := o.checkpoint()
	if err != nil {
		return nil, err
	}
	return &Agent{
		net:           checkpoint.Net,
		features:      checkpoint.Net.Features(),
		network:       NewNetwork(checkpoint.Net),
		lookAhead:     lookAhead{packer: pricing.New(), budget: o.LookAhead},
		calibration:   checkpoint.Calibration,
		minConfidence: o.MinConfidence,
		guesses:       checkpoint.Training["run_times"] == "hidden" || slices.Contains(checkpoint.Features, featureNames[fEstimated]),
	}, nil
}

// A proposal is the network's choice beside the packer's, as the index of a candidate.
type proposal struct {
	Rating
	choice       int
	foreseen     bool    // whether look-ahead finished
	foreseenGain float64 // of the choice over the fallback, by look-ahead, in jobs
}

// Decide takes the network's choice, unless its confidence is too low.
func (a *Agent) Decide(s *env.State) env.Decision {
	if lack := a.untrained(s); lack != "" {
		d := a.network.packer.Decide(s)
		d.Source, d.Confidence, d.Note = env.SourceFallback, 0, "the packer decided, as the network was not trained "+lack
		return d
	}
	p := a.propose(s)
	return a.decide(s, &p)
}

func (a *Agent) propose(s *env.State) proposal {
	p := proposal{Rating: a.network.Rate(s)}
	a.network.consult(s, &p.Rating)
	p.Best = p.unheld(s, p.Best)
	p.choice = p.Best
	if p.finite() && foreseeable(s) {
		p.choice, p.foreseenGain, p.foreseen = a.lookAhead.choose(s, a.network, &p.Rating)
		p.choice = p.unheld(s, p.choice)
	}
	return p
}

func (a *Agent) decide(s *env.State, p *proposal) env.Decision {
	confidence, doubt := a.confidence(s, p)
	d := env.Decision{Source: env.SourceNetwork, Confidence: confidence, Scores: p.Scores}
	if confidence < a.minConfidence || !p.finite() {
		if doubt == "" {
			doubt = fmt.Sprintf("the network's confidence of %.2f is below %.2f", math.Floor(confidence*100)/100, a.minConfidence)
		}
		d.Action, d.Source, d.Scores, d.Note = a.network.action(s, &p.Rating, p.fallback), env.SourceFallback, p.packerScores, "the packer decided, as "+doubt
		return d
	}
	if p.choice != p.Best {
		d.Note = "look-ahead preferred this to the network's first choice"
	}
	d.Action = a.network.action(s, &p.Rating, p.choice)
	return d
}

func (p *proposal) finite() bool {
	for _, score := range p.Scores {
		if score-score != 0 { // NaN or infinite
			return false
		}
	}
	return true
}

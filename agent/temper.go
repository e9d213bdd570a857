package agent

import (
	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/env"
)

// The network learns from rollouts of at most 45 arrivals. On a cluster of more
// than farSightedGPUs those pass in a small part of one job's run, so it sees too
// little of what a GPU or an empty node will be worth later. The packer's prices
// stand for just that. The weights are units of score for each job of price, and
// were chosen on training episodes laid over each other.
const (
	farSightedGPUs              = 256
	packerWeight, clutterWeight = 7, 3
)

// temper adds the packer's judgement to the network's scores.
func (p *proposal) temper(s *env.State) {
	candidates := s.Candidates()
	p.Best = 0
	for i := range candidates {
		p.Scores[i] += packerWeight*p.packerScores[i] - clutterWeight*float32(outlook.Clutter(s, &candidates[i]))
		if p.Scores[i] > p.Scores[p.Best] {
			p.Best = i
		}
	}
}

package agent

import (
	"math"

	"github.com/roost/roost/agent/internal/outlook"
	"github.com/roost/roost/env"
)

// The weights are in units of the network's score. They were chosen on training
// episodes, joined to fill clusters of 192 to 9,600 GPUs.
const (
	untemperedGPUs                  = 48
	perDoubling, mostForPackerPrice = 2, 7
	clutterWeight                   = 3
)

// temper adds the packer's judgement to the network's scores, the more so the
// larger the cluster. The network learns from rollouts of at most 45 arrivals,
// which there pass in a small part of one job's run. So it sees too little of what
// a fast GPU or an empty node will be worth later, and the packer prices just that.
func (p *proposal) temper(s *env.State) {
	doublings := math.Log2(float64(s.Cluster().GPUs()) / untemperedGPUs)
	if doublings <= 0 {
		return
	}
	weight, candidates := float32(min(perDoubling*doublings, mostForPackerPrice)), s.Candidates()
	p.Best = 0
	for i := range candidates {
		p.Scores[i] += weight*p.packerScores[i] - clutterWeight*float32(outlook.Clutter(s, &candidates[i]))
		if p.Scores[i] > p.Scores[p.Best] {
			p.Best = i
		}
	}
}

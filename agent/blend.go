package agent

import (
	"math"

	"github.com/roost/roost/env"
)

// The weights are in units of the network's score. They were chosen on training
// episodes, joined to fill clusters of 192 to 9,600 GPUs.
const (
	// The size of the default cluster, on which the network needs no help.
	unblendedGPUs = 48
	// The packer's weight grows with each doubling of the cluster, and stops at about 540 GPUs.
	perDoubling, mostForPackerPrice = 2, 7
)

// blend adds the packer's judgement to the network's scores, the more so the
// larger the cluster. The network learns from rollouts of at most 45 arrivals,
// which there pass in a small part of one job's run. So it sees too little of what
// a fast GPU or an empty node will save later, and the packer prices just that.
func (p *proposal) blend(s *env.State) {
	doublings := math.Log2(float64(s.Cluster().GPUs()) / unblendedGPUs)
	if doublings <= 0 {
		return
	}
	weight, candidates := float32(min(perDoubling*doublings, mostForPackerPrice)), s.Candidates()
	p.Best = 0
	for i := range candidates {
		p.Scores[i] += weight * p.packerScores[i]
		if p.Scores[i] > p.Scores[p.Best] {
			p.Best = i
		}
	}
}

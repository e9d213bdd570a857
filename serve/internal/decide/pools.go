package decide

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/roost/roost/env"
)

// maxPools bounds the work of wording waits, which grows with the square of their
// number. The jobs of further pools are told less.
const maxPools = 256

// A pool is the nodes that some waiting jobs may use. A reason speaks of no others.
type pool struct {
	nodes   big.Int // a bit for each
	closed  string  // accounts for its GPUs that look free and are not
	rivals  []*pool // those with a node in common, itself among them
	waiting int     // jobs so far
}

type pools struct {
	s     *env.State
	byKey map[string]*pool
	key   []byte // memory to reuse
}

func newPools(s *env.State) *pools { return &pools{s: s, byKey: map[string]*pool{}} }

// of returns a job's pool.
func (all *pools) of(r *env.Request) *pool {
	c := all.s.Cluster()
	all.key = all.key[:0]
	for t := range c.Types() {
		all.key = strconv.AppendBool(all.key, math.IsInf(r.RunTime(t), 1))
	}
	all.key = binary.BigEndian.AppendUint64(all.key, math.Float64bits(r.Memory+r.PeakMemory))
	for _, name := range r.Nodes {
		all.key = append(append(all.key, '|'), name...)
	}
	if known := all.byKey[string(all.key)]; known != nil {
		return known
	}
	p := new(pool)
	if len(all.byKey) == maxPools {
		return p
	}
	for node := range c.Nodes() {
		if r.Accepts(node) && !math.IsInf(r.RunTime(c.TypeOf(node)), 1) {
			p.nodes.SetBit(&p.nodes, node, 1)
		}
	}
	var common big.Int
	for _, other := range all.byKey {
		if common.And(&p.nodes, &other.nodes).Sign() != 0 {
			p.rivals, other.rivals = append(p.rivals, other), append(other.rivals, p)
		}
	}
	all.byKey[string(all.key)], p.rivals, p.closed = p, append(p.rivals, p), whyClosed(all.s, p)
	return p
}

// join counts one more job of the pool, and returns how many earlier ones could take its GPUs.
func (p *pool) join() (older int) {
	for _, rival := range p.rivals {
		older += rival.waiting
	}
	p.waiting++
	return older
}

func whyClosed(s *env.State, p *pool) (text string) {
	unavailable, endless := 0, 0
	for i, node := range s.Cluster().Nodes() {
		if held := s.Cluster().EndlessOn(i); p.nodes.Bit(i) == 1 {
			unavailable, endless = unavailable+len(node.Unavailable)-held, endless+held
		}
	}
	if unavailable > 0 {
		text = ", with " + count(unavailable, "GPU") + " unavailable"
	}
	if endless > 0 {
		text += "; services and notebooks hold " + count(endless, "GPU")
	}
	overdue, reserved := s.Reservation()
	var own []int
	for _, node := range reserved {
		if p.nodes.Bit(node) == 1 {
			own = append(own, node)
		}
	}
	if len(own) > 0 {
		text += fmt.Sprintf("; the guard holds %s for %.80s", nodeNames(s, own), overdue.Name)
	}
	return text
}

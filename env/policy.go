package env

// A Policy makes scheduling decisions. It is asked again and again at one
// instant until it waits, and only when it has a real choice, as it has
// whenever a job may be stopped, now or later. It may keep
// memory from call to call, but must cope with a state that it has never seen:
// a server shows it a new one for each request.
type Policy interface {
	Decide(s *State) Decision
}

// PolicyFunc makes a [Policy] of a function.
type PolicyFunc func(s *State) Decision

// Decide calls the function.
func (f PolicyFunc) Decide(s *State) Decision { return f(s) }

// A Decision is an action, and who chose it. All but the action is optional.
type Decision struct {
	Action
	// Source is one of the constants below, or a heuristic's name.
	Source string
	// Confidence is the probability that a network's choice is no worse than the
	// packer's. It is 1 where no network was asked.
	Confidence float64
	// Note adds to the reason what only the policy knows, such as why it fell back.
	Note string
	// Scores rate the [State.Candidates], the highest best. They are valid until
	// the policy's next decision.
	Scores []float32
}

// The sources of decisions, beside the names of heuristics.
const (
	SourceNetwork  = "network"
	SourceFallback = "fallback" // the packer, standing in for the network
	SourceGuard    = "guard"    // the starvation guard
	SourceForced   = "forced"   // there was no other legal move
)

// Next returns the next decision: the starvation guard's, or the only legal
// move, or else the policy's. Applying decisions until one waits settles an instant.
// That one's Until is when to look again though no job has come or gone; 0 for never.
func (s *State) Next(p Policy) Decision {
	d, imposed := s.imposed()
	if !imposed {
		d = p.Decide(s)
	}
	d.Action = s.waitAsMeant(d.Action)
	return d
}

func (s *State) imposed() (Decision, bool) {
	if start := s.guard.start; start.Job != nil {
		s.placed = reuse(s.placed, start.On)
		start.On = s.placed
		return Decision{Action: start, Source: SourceGuard, Confidence: 1}, true
	}
	if s.running.contested > 0 || s.running.stoppable > 0 || len(s.Candidates()) > 1 {
		return Decision{}, false
	}
	candidates := s.Candidates()
	d := Decision{Source: SourceForced, Confidence: 1}
	if len(candidates) == 1 {
		d.Action = s.Action(&candidates[0])
	}
	return d, true
}

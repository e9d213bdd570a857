package serve

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
)

func (s *Server) decide(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r, s.config.MaxBody)
	if !ok {
		return
	}
	claim := &claim{memory: s.memory}
	defer claim.end()
	switch text, refusal, err := s.settle(r.Context(), claim, body, r.Header.Get(api.SimulationHeader)); {
	case refusal != nil:
		refuse(w, http.StatusBadRequest, refusal)
	case err != nil:
		s.fail(w, err)
	default:
		reply(w, http.StatusOK, jsonText, append(text, '\n'))
	}
}

// settle decides on a request and logs that, once there is memory for it. A refusal is the
// client's fault, and an error the server's.
func (s *Server) settle(ctx context.Context, claim *claim, body []byte, simulation string) (text []byte, refusal, err error) {
	if len(simulation) > api.MaxName {
		return nil, fmt.Errorf("%s: it passes the limit of %d bytes", api.SimulationHeader, api.MaxName), nil
	}
	defer claim.release() // before the reply, for which a slow client may take long
	if err := claim.raise(ctx, memoryFor(body)); err != nil {
		return nil, err, nil
	}
	request, err := api.ReadRequest(body)
	if err == nil {
		err = claim.raise(ctx, hiddenMemory(&request.Snapshot))
	}
	if err != nil {
		return nil, err, nil
	}
	request.Simulation = simulation
	if s.core.Watching() { // it is a question about some other cluster
		request.Simulation = cmp.Or(simulation, "-")
	}
	round, limit := roundOf(request), s.config.TimeLimit
	round.Checked = true
	if request.TimeLimit != nil {
		limit = time.Duration(math.Ceil(*request.TimeLimit * float64(time.Second)))
	}
	answer, err := s.core.DecideRound(ctx, round, limit)
	if err != nil {
		return nil, err, nil
	}
	recorded := s.record(round, answer)
	for _, decisions := range [][]api.Decision{answer.Decisions, answer.Reslices} {
		for i := range decisions {
			decisions[i].Alternatives = nil
		}
	}
	const usualDecision = 320 // bytes
	text, err = api.AppendJSON(make([]byte, 0, usualDecision*(1+len(answer.Decisions))+len(answer.History.Counted)), answer)
	return text, nil, cmp.Or(recorded(), err)
}

func roundOf(request *api.Request) core.Round {
	departures := make(map[string]core.Departure, len(request.Unfinished))
	for _, name := range request.Unfinished {
		departures[name] = core.Departure{At: request.Now, Withdrawn: true, Unfinished: true}
	}
	return core.Round{Snapshot: request.Snapshot, Stopping: request.Stopping, Simulation: request.Simulation, Departures: departures}
}

// record logs an answer, which is durable once wait has returned.
func (s *Server) record(round core.Round, answer *api.Answer) (wait func() error) {
	if s.core.Watching() {
		return func() error { return nil }
	}
	round.Decisions, round.State = append(slices.Clip(answer.Decisions), answer.Reslices...), answer.State
	return s.core.Submit(round)
}

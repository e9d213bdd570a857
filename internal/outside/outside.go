// Package outside is the policy that asks another process, over HTTP, to score the candidates.
// docs/research.md describes the request.
package outside

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/rawstate"
)

// Name is the policy's, and the source of its decisions.
const Name = "scorer"

const (
	// version rises only if a scorer could no longer read the request. New keys, arrays and columns leave it alone.
	version = 1
	// patience bounds one answer where the server's time limit does not.
	patience = 10 * time.Second
	// maxAnswer is in bytes, and far above what the scores take.
	maxAnswer = 1 << 16
)

// A Scorer is the process. It is safe for concurrent use.
type Scorer struct {
	url     string
	options Options
	client  *http.Client
}

// Options say what a request holds, as those of the gym's bridge do.
type Options struct {
	MaxJobs     int // see [rawstate.Sizes]
	AllFeatures bool
}

// New checks the URL, and does not yet call it.
func New(address string, o Options) (*Scorer, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("scorer: %q is not a URL that starts with http:// or https://", address)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Scorer{address, o, client}, rawstate.CheckJobs(o.MaxJobs)
}

// Policy returns one for a single goroutine.
func (s *Scorer) Policy() env.Policy {
	return &policy{scorer: s, ctx: context.Background(), packer: packer.New()}
}

type policy struct {
	scorer   *Scorer
	ctx      context.Context
	err      error
	packer   *packer.Packer
	features agent.Encoder
	raw      rawstate.Encoder
}

// GiveUpWith ends the call in flight when the context ends.
func (p *policy) GiveUpWith(ctx context.Context) { p.ctx = ctx }

// Err says why a decision failed, or returns nil. That decision is an illegal one, which ends the policy's turn.
func (p *policy) Err() error { return p.err }

// Decide takes the first candidate with the highest score. A wait ends when the packer's would, as in the gym's bridge.
func (p *policy) Decide(s *env.State) env.Decision {
	candidates := s.Candidates()
	scores, err := p.ask(s)
	if err != nil {
		p.err = fmt.Errorf("the scorer %w", err)
		return env.Decision{Action: env.Action{Kind: env.Start}}
	}
	action := s.Action(&candidates[slices.Index(scores, slices.Max(scores))])
	if action.Kind == env.Wait {
		action.Until = p.packer.Decide(s).Until
	}
	d := env.Decision{Action: action, Source: Name, Confidence: 1}
	for _, score := range scores {
		d.Scores = append(d.Scores, float32(min(max(score, -math.MaxFloat32), math.MaxFloat32))) // the log drops what is infinite
	}
	return d
}

type request struct {
	Version      int     `json:"version"`
	Now          float64 `json:"now"`
	TimeLeft     float64 `json:"time_left"` // seconds, after which nobody waits for the answer
	PackerAction int     `json:"packer_action"`
	Candidates   int     `json:"candidates"`
	Arrays       []array `json:"arrays"`
}

type array struct {
	rawstate.Array
	Values []float32 `json:"values"` // the rows in use, one after another
}

func (p *policy) request(s *env.State) request {
	candidates, sizes := s.Candidates(), rawstate.Sizes{Jobs: p.scorer.options.MaxJobs}
	sizes.Cover(s.Cluster())
	for _, r := range s.Pending() {
		sizes.CoverJob(&r.Job, nil)
	}
	for run := range s.Running() {
		sizes.CoverJob(&run.Job.Job, nil)
	}
	p.raw.Sizes = sizes
	r := request{Version: version, Now: s.Now(), Candidates: len(candidates)}
	r.PackerAction, _ = p.packer.Choose(s)
	names, encode := agent.Features(), p.features.Encode
	if p.scorer.options.AllFeatures {
		names, encode = agent.AllFeatures(), p.features.EncodeAll
	}
	r.Arrays = []array{{rawstate.Array{Name: "features", Shape: []int{env.MaxCandidates, len(names)}, Columns: names}, encode(s)}}
	layout := sizes.Layout()
	for i, values := range p.raw.Encode(s, candidates) {
		r.Arrays = append(r.Arrays, array{layout[i], append([]float32{}, values...)}) // not null
	}
	return r
}

// ask returns a score for each candidate. Its errors finish a sentence about the scorer.
func (p *policy) ask(s *env.State) ([]float64, error) {
	if len(s.Candidates()) == 0 {
		return nil, errors.New("has no candidate to score")
	}
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	r := p.request(s)
	deadline, _ := ctx.Deadline()
	r.TimeLeft = time.Until(deadline).Seconds()
	text, err := p.scorer.post(ctx, &r)
	if errors.Is(err, context.DeadlineExceeded) && p.ctx.Err() == nil {
		return nil, fmt.Errorf("gave no answer in %v", patience)
	} else if err != nil {
		return nil, err
	}
	var answer struct{ Scores []*float64 }
	if err := json.Unmarshal(text, &answer); err != nil {
		return nil, fmt.Errorf(`did not answer with JSON that has finite "scores": %.200w`, err)
	}
	if len(answer.Scores) != r.Candidates || slices.Contains(answer.Scores, nil) {
		return nil, fmt.Errorf("did not give a number for each of the %d candidates, but %.100q", r.Candidates, text)
	}
	scores := make([]float64, r.Candidates)
	for i, score := range answer.Scores {
		scores[i] = *score
	}
	return scores, nil
}

func (s *Scorer) post(ctx context.Context, r *request) ([]byte, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("could not be asked: %w", err)
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("could not be asked: %w", err)
	}
	call.Header.Set("Content-Type", "application/json")
	call.Header["Idempotency-Key"] = nil // is not sent, and has the call repeated if a kept connection was closed
	response, err := s.client.Do(call)
	if err != nil {
		return nil, fmt.Errorf("gave no answer: %w", errors.Unwrap(err)) // without the URL, which may hold a secret
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("broke off its answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("answered with status %d: %.200q", response.StatusCode, text)
	}
	return text, nil
}

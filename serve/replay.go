package serve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// A Replay runs a gym with a live server as its policy. It sends a snapshot at
// every submission and every end, as a cluster's manager would.
type Replay struct {
	// Server is a URL such as http://127.0.0.1:8080, and Token its token, if any.
	Server, Token string
	// Speed is simulated seconds for each real one. Zero runs as fast as it can,
	// and asks for no time limit, so that the schedule repeats exactly.
	Speed float64
	// Authorities are those to trust for TLS. Nil stands for the system's.
	Authorities *x509.CertPool
}

// Play runs one episode to its end. The seed is that of [env.Gym.Reset].
func (r Replay) Play(ctx context.Context, gym *env.Gym, seed uint64) (env.Result, error) {
	server, err := url.Parse(r.Server)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return env.Result{}, fmt.Errorf("server: %q is not a URL that starts with http:// or https://", r.Server)
	}
	if !(r.Speed >= 0) || math.IsInf(r.Speed, 1) {
		return env.Result{}, fmt.Errorf("speed: %v is not a number from 0 up", r.Speed)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: r.Authorities}
	defer transport.CloseIdleConnections()
	client := &http.Client{
		Transport:     transport,
		Timeout:       5 * time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	p := &remote{Replay: r, client: client, ctx: ctx, url: server.JoinPath("v1/decide").String()}
	p.send = p.post
	return p.play(gym, seed)
}

func (p *remote) play(gym *env.Gym, seed uint64) (env.Result, error) {
	gym.Watch(p.ask)
	defer gym.Watch(nil)
	result, err := gym.Play(p, seed)
	if err == nil {
		p.ask(gym.State()) // so that the server sees the last job end
	} else {
		err = fmt.Errorf("the simulator cannot follow the server: %w", err)
	}
	return result, cmp.Or(p.err, err)
}

// remote is the policy that plays a server's answers back, a move at a time.
type remote struct {
	Replay
	ctx    context.Context
	client *http.Client
	url    string
	send   func(*api.Request, *api.Answer) error
	err    error // the first, after which nothing more is sent

	asked  instant
	moves  []api.Decision // of the latest answer, still to be made
	wait   env.Decision
	origin float64   // the time of the first snapshot
	began  time.Time // and when it was sent
}

// An instant differs from the one before in its time, or in a job come or gone.
type instant struct {
	now            float64
	jobs, arrivals int
}

// ask sends the state, unless the latest answer was for this instant.
func (p *remote) ask(s *env.State) {
	now := instant{s.Now(), s.Active() + len(s.Pending()), s.History().Jobs}
	if p.err != nil || now == p.asked {
		return
	}
	p.asked = now
	request := api.Request{Snapshot: s.Snapshot()}
	if p.Speed == 0 {
		request.TimeLimit = new(0.0)
	} else {
		p.pace(s.Now())
	}
	var answer api.Answer
	if p.err = p.send(&request, &answer); p.err != nil {
		return
	}
	p.moves, p.wait = answer.Reslices, env.Decision{Action: env.Action{Until: answer.Wake}}
	for _, d := range answer.Decisions {
		if d.Action == api.Start {
			p.moves = append(p.moves, d)
		} else if d.Cause == api.Held {
			p.wait.Source, p.wait.Confidence = d.Source, d.Confidence
		}
	}
}

// pace sleeps until a simulated time is due.
func (p *remote) pace(now float64) {
	if p.began.IsZero() {
		p.origin, p.began = now, time.Now()
	}
	const longest = 1e9 // seconds that a time.Duration is sure to hold
	due := p.began.Add(time.Duration(min((now-p.origin)/p.Speed, longest) * float64(time.Second)))
	select {
	case <-time.After(time.Until(due)):
	case <-p.ctx.Done():
	}
}

// Decide makes the first move that applies: the gym makes forced starts by
// itself, and a job cannot be resliced before it has started.
func (p *remote) Decide(s *env.State) env.Decision {
	p.ask(s)
	for i := 0; i < len(p.moves) && p.err == nil; i++ {
		d := p.moves[i]
		var a env.Action
		if a, p.err = action(s, &d); a.Job != nil {
			p.moves = slices.Delete(p.moves, i, i+1)
			return env.Decision{Action: a, Source: d.Source, Confidence: d.Confidence}
		}
	}
	if p.err != nil {
		return env.Decision{Action: env.Action{Kind: env.Start}} // illegal, which ends the episode
	}
	p.asked = instant{}
	return p.wait
}

// action has no job if the decision's is not waiting, or for a reslice not running.
func action(s *env.State, d *api.Decision) (env.Action, error) {
	on, err := s.Cluster().ParseGPUs(d.On)
	if err != nil || len(on) == 0 {
		return env.Action{}, fmt.Errorf("the server put job %q on %q, which are not GPUs of the cluster", d.Job, d.On)
	}
	a := env.Action{Kind: env.Start, On: on, Share: d.Share}
	if d.Action == api.Reslice {
		for run := range s.Tenants(on[0]) {
			if run.Job.Name == d.Job {
				a.Kind, a.Job = env.Reslice, run.Job
			}
		}
	} else if i := slices.IndexFunc(s.Pending(), func(r *env.Request) bool { return r.Name == d.Job }); i >= 0 {
		a.Job = s.Pending()[i]
	}
	return a, nil
}

// busyRetries is how many seconds a replay bears with a server that answers 429.
const busyRetries = 30

var errBusy = errors.New("the server is too busy")

func (p *remote) post(request *api.Request, answer *api.Answer) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	for tries := 0; ; tries++ {
		if err := p.postOnce(body, answer); !errors.Is(err, errBusy) || tries == busyRetries {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-p.ctx.Done():
		}
	}
}

func (p *remote) postOnce(body []byte, answer *api.Answer) error {
	request, err := http.NewRequestWithContext(p.ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", jsonText)
	if p.Token != "" {
		request.Header.Set("Authorization", "Bearer "+p.Token)
	}
	response, err := p.client.Do(request)
	if err != nil {
		return fmt.Errorf("server: %w", err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<28))
	var refusal struct{ Error string }
	switch {
	case err != nil:
		return fmt.Errorf("server: %w", err)
	case response.StatusCode == http.StatusTooManyRequests:
		return errBusy
	case response.StatusCode != http.StatusOK:
		_ = json.Unmarshal(text, &refusal) // a proxy's page has no message
		return fmt.Errorf("%s answered %s: %.500s", request.URL.Redacted(), response.Status, cmp.Or(refusal.Error, "is it a Roost server?"))
	case json.Unmarshal(text, answer) != nil || answer.Decisions == nil:
		return fmt.Errorf("%s answered with no decisions: is it a Roost server?", request.URL.Redacted())
	}
	return nil
}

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
	route := decideRoute{client, server.JoinPath("v1/decide").String(), r.Token}
	p := &remote{ctx: ctx, speed: r.Speed, send: route.post}
	return p.play(gym, seed)
}

// A decideRoute is a server's POST /v1/decide.
type decideRoute struct {
	client     *http.Client
	url, token string
}

// busyRetries is how many seconds a replay bears with a server that answers 429.
// It is the server's timeout for a request, by when each one in flight has made room.
const busyRetries = 30

var errBusy = errors.New("the server is too busy")

func (d decideRoute) post(ctx context.Context, request *api.Request) (*api.Answer, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var answer api.Answer
	for tries := 0; ; tries++ {
		if err := d.postOnce(ctx, request.Simulation, body, &answer); !errors.Is(err, errBusy) || tries == busyRetries {
			return &answer, err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

func (d decideRoute) postOnce(ctx context.Context, simulation string, body []byte, answer *api.Answer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", jsonText)
	request.Header.Set(api.SimulationHeader, simulation)
	if d.token != "" {
		request.Header.Set("Authorization", "Bearer "+d.token)
	}
	response, err := d.client.Do(request)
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

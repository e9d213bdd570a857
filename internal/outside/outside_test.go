package outside

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

// ask has a scorer that answers so choose between two GPUs for one job.
func ask(ctx context.Context, t *testing.T, answer http.HandlerFunc) (env.Decision, error) {
	t.Helper()
	server := httptest.NewServer(answer)
	defer server.Close()
	scorer, err := New(server.URL, Options{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := env.Restore(env.Snapshot{
		Nodes:   []env.Node{{Name: "a", Type: "v100", GPUs: 1}, {Name: "b", Type: "t4", GPUs: 1}},
		Pending: []env.Job{{Name: "j", GPUs: 1, Duration: 100}},
	}, nil, env.DefaultOptions().Rules)
	if err != nil {
		t.Fatal(err)
	}
	p := scorer.Policy().(*policy)
	p.GiveUpWith(ctx)
	d := p.Decide(s)
	if legal := s.Check(d.Action) == nil; legal != (p.Err() == nil) {
		t.Errorf("the decision %+v came with the error %v", d, p.Err())
	}
	return d, p.Err()
}

func saying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestTheFirstOfTheHighestScoresWins(t *testing.T) {
	for body, want := range map[string]env.GPU{`{"scores": [-2, -1]}`: 1, `{"scores": [1, 1], "more": 0}`: 0, `{"scores": [1e300, 1e301]}`: 1} {
		if d, err := ask(t.Context(), t, saying(200, body)); err != nil || d.On[0] != want || d.Source != Name {
			t.Errorf("%s: got %+v, %v", body, d, err)
		} else if _, err := json.Marshal(d.Scores); err != nil {
			t.Errorf("%s: the scores cannot be logged: %v", body, err)
		}
	}
}

func TestAWrongAnswerIsAFault(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"scores": [1]}`, "each of the 2 candidates"},
		{200, `{"scores": [1, 2, 3]}`, "each of the 2 candidates"},
		{200, `{"scores": [1, null]}`, "each of the 2 candidates"},
		{200, `{"action": 1}`, "each of the 2 candidates"},
		{200, `{"scores": [NaN, 1]}`, "finite"},
		{200, `{"scores": [1e999, 1]}`, "finite"},
		{200, "", "JSON"},
		{200, `{"scores": [1, 2]` + strings.Repeat(" ", maxAnswer) + "}", "JSON"},
		{500, "out of memory", `status 500: "out of memory"`},
		{307, "", "status 307"},
	} {
		if _, err := ask(t.Context(), t, saying(c.status, c.body)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.body, err, c.want)
		}
	}
}

func TestASilentScorerIsLeftWhenTheServerGivesUp(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	_, err := ask(ctx, t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		giveUp()
		<-r.Context().Done()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/roost/roost/serve/internal/api"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func (s *live) dial(dialer *websocket.Dialer, query string, header http.Header) (*websocket.Conn, int) {
	socket, response, err := dialer.Dial("ws"+strings.TrimPrefix(s.URL(), "http")+"/v1/stream"+query, header)
	if err != nil && !errors.Is(err, websocket.ErrBadHandshake) {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if socket != nil {
		s.t.Cleanup(func() { socket.Close() })
	}
	return socket, response.StatusCode
}

type follower struct {
	t      testing.TB
	socket *websocket.Conn
}

func (s *live) follow(query string) follower {
	socket, status := s.dial(&websocket.Dialer{}, query, nil)
	if status != 101 {
		s.t.Fatalf("the stream was refused with %d", status)
	}
	return follower{s.t, socket}
}

type event struct {
	api.Header
	text string
}

func (f follower) next() event {
	f.t.Helper()
	_ = f.socket.SetReadDeadline(time.Now().Add(patience))
	_, text, err := f.socket.ReadMessage()
	if err != nil {
		f.t.Fatal(err)
	}
	e := event{text: string(text)}
	e.Header = bodyOf[api.Header](f.t, e)
	return e
}

func bodyOf[T any](t testing.TB, e event) (body T) {
	if err := json.Unmarshal([]byte(e.text), &body); err != nil {
		t.Fatal(err)
	}
	return body
}

// round returns the types of one snapshot's events, and the last seq.
func (f follower) round() (string, uint64) {
	var types []string
	for {
		e := f.next()
		types = append(types, e.Type)
		if e.Type == api.EventTotals {
			return strings.Join(types, " "), e.Seq
		}
	}
}

func TestStreamSkipsUnchangedWaitsAndResumesAfterARestart(t *testing.T) {
	data := t.TempDir()
	s := start(t, func(c *Config) { c.Data = data })
	client := s.follow("")
	if first := client.next(); first.Type != api.EventState || first.Seq != 1 {
		t.Fatalf("the stream began with %s", first.text)
	}
	s.answer(snapshot("10", old, large))
	s.answer(snapshot("11", old, large))
	s.answer(snapshot("12", old, large+","+small))
	types, seq := client.round()
	if types != "nodes decision job job totals" {
		t.Errorf("the first snapshot gave %s", types)
	}
	started := client.next()
	if d := bodyOf[api.Decision](t, started); d.Job != "team/small" || started.Now != 12 || len(d.Alternatives) != 2 || !d.Alternatives[0].Chosen {
		t.Errorf("next came %s", started.text)
	}
	_, last := client.round()
	s.stop()
	if _, _, err := client.socket.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseGoingAway) {
		t.Errorf("the stream ended with %v", err)
	}

	s = start(t, func(c *Config) { c.Data = data })
	if again := s.follow(fmt.Sprint("?after=", seq)).next(); again != started {
		t.Errorf("resumed with %s, want %s", again.text, started.text)
	}
	s.answer(snapshot("312", smallRun, large))
	if types, seq := s.follow(fmt.Sprint("?after=", last)).round(); types != "policy end totals" || seq != last+3 {
		t.Errorf("after %d came %s, up to %d", last, types, seq)
	}
}

// flood logs about 300 kB of starts.
func (s *live) flood() {
	var jobs []string
	for i := range 128 {
		jobs = append(jobs, fmt.Sprintf(`{"job":"%0400d","gpus":1,"duration":60}`, i))
	}
	s.answer(`{"now":0,"nodes":[{"name":"n","gpu_type":"a100","gpus":256}],"pending":[` + strings.Join(jobs, ",") + `]}`)
}

func TestStreamSignalsAGap(t *testing.T) {
	s := start(t, func(c *Config) { c.LogSize = 1 << 20 })
	for range 3 {
		s.flood()
	}
	last, _ := s.core.Journal().Last()
	for _, after := range []uint64{1, last + 1} {
		e := s.follow(fmt.Sprint("?after=", after)).next()
		if state := bodyOf[api.State](t, e); !state.Gap || e.Seq != last || len(state.Jobs) != 128 || state.Totals.Utilisation != 0.5 {
			t.Errorf("after %d came %.200s", after, e.text)
		}
	}
}

func TestAStalledClientIsDropped(t *testing.T) {
	t.Parallel() // it waits out the stall timeout
	s := start(t, func(c *Config) { c.Policy = "fifo" })
	s.follow("")
	for range 60 { // more than the kernel buffers
		s.flood()
	}
	eventually(t, "the client is dropped", func() bool { return len(s.clients) == 0 })
	s.expect(200, "roost_stream_dropped_total 1", "GET /metrics", "")
}

// A client that follows the events must end up with what a new client is told.
func TestEventsKeepAStateUpToDate(t *testing.T) {
	s := start(t, nil)
	client, gym := s.follow("?after=0"), generated(150, nil)
	result, err := Replay{Server: s.URL()}.Play(t.Context(), gym, 1)
	if err != nil {
		t.Fatal(err)
	}
	s.answer(snapshot("1e9", old, large+","+small))
	final := s.follow("").next()
	want := bodyOf[api.State](t, final)

	jobs, nodes, ends := map[string]api.Job{}, map[string]api.Node{}, map[string]float64{}
	var totals api.Totals
	for seq := uint64(1); seq <= final.Seq; seq++ {
		switch e := client.next(); {
		case e.Seq != seq:
			t.Fatalf("got seq %d, want %d", e.Seq, seq)
		case e.Type == api.EventJob:
			job := bodyOf[api.Job](t, e)
			jobs[job.Job] = job
		case e.Type == api.EventEnd:
			job := bodyOf[api.Job](t, e)
			delete(jobs, job.Job)
			ends[job.Job] = job.End
		case e.Type == api.EventNodes:
			changes := bodyOf[api.NodeChanges](t, e)
			maps.DeleteFunc(nodes, func(name string, _ api.Node) bool { return slices.Contains(changes.Removed, name) })
			for _, node := range changes.Nodes {
				nodes[node.Name] = node
			}
		case e.Type == api.EventTotals:
			totals = bodyOf[api.Totals](t, e)
			if totals.Running+totals.Waiting != len(jobs) {
				t.Fatalf("the client has %d jobs at %s", len(jobs), e.text)
			}
		}
	}
	for _, job := range want.Jobs {
		if !reflect.DeepEqual(jobs[job.Job], job) {
			t.Errorf("got %+v, want %+v", jobs[job.Job], job)
		}
	}
	if len(want.Jobs) != 3 || totals != want.Totals || !reflect.DeepEqual(slices.Collect(maps.Values(nodes)), want.Nodes) {
		t.Errorf("got %+v and %+v, want %s", totals, nodes, final.text)
	}
	if totals.Ended != 150 || totals.Late != result.Late || totals.Met != result.Deadlines-result.Late {
		t.Errorf("the totals are %+v, and the gym has %d of %d late", totals, result.Late, result.Deadlines)
	}
	for _, entry := range result.Schedule {
		if ends[entry.Job.Name] != entry.End {
			t.Errorf("%s ended at %v, and the stream says %v", entry.Job.Name, entry.End, ends[entry.Job.Name])
		}
	}
}

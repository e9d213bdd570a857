package core

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/journal"
)

// work has ten jobs come in each round, of which one runs and all leave.
func (c *Core) work(t *testing.T, from, rounds int) {
	t.Helper()
	for i := from; i < from+rounds; i++ {
		r := Round{Snapshot: env.Snapshot{Now: float64(100 * i), Nodes: nodes}}
		for k := range 10 {
			r.Snapshot.Pending = append(r.Snapshot.Pending, env.Job{Name: fmt.Sprint(i, "-", k), Submit: r.Snapshot.Now, User: "u", GPUs: 1, Duration: 90})
		}
		answer := must(c.DecideRound(t.Context(), r, 0))
		r.Decisions, r.State = answer.Decisions, answer.State
		if err := c.Record(r); err != nil {
			t.Fatal(err)
		}
	}
}

func TestADamagedLogIsSetAsideAndTheRestIsKept(t *testing.T) {
	const jobs = 80
	data := t.TempDir()
	c := open(t, data)
	c.work(t, 0, jobs/10)
	c.Close()
	whole, page := must(os.ReadFile(filepath.Join(data, journal.FileName))), os.Getpagesize()
	spoilt := map[string][]byte{
		"cut short":  whole[:len(bytes.TrimRight(whole, "\x00"))-page],
		"both roots": slices.Concat(make([]byte, 2*page), whole[2*page:]),
	}
	for root := range 2 {
		flipped := bytes.Clone(whole)
		flipped[root*page+70]++
		spoilt[fmt.Sprint("a byte of root ", root)] = flipped
	}
	for at := 0; at < len(whole); at += page {
		if zeroed := slices.Concat(whole[:at], make([]byte, page), whole[at+page:]); !bytes.Equal(zeroed, whole) {
			spoilt[fmt.Sprint("page ", at/page)] = zeroed
		}
	}
	salvaged := 0
	for name, file := range spoilt {
		data := t.TempDir()
		if err := os.WriteFile(filepath.Join(data, journal.FileName), file, 0o600); err != nil {
			t.Fatal(err)
		}
		c := open(t, data)
		kept := len(must(c.Trace()))
		if s := c.journal.Salvage(); s != nil {
			salvaged++
			if !bytes.Equal(must(os.ReadFile(s.Aside)), file) {
				t.Errorf("%s: the damaged file was changed", name)
			}
		} else if kept != jobs {
			t.Errorf("%s: %d jobs were lost without a word", name, jobs-kept)
		}
		if kept < jobs*3/4 {
			t.Errorf("%s: only %d of %d jobs were kept", name, kept, jobs)
		}
		if _, err := c.journal.Events(0, func([]byte) bool { return true }); err != nil && !errors.Is(err, journal.ErrGap) {
			t.Errorf("%s: %v", name, err)
		}
		c.work(t, 100, 1)
		must(c.Past(10))
		c.Close()
		if again := open(t, data); again.journal.Salvage() != nil || len(must(again.Trace())) != kept+10 {
			t.Errorf("%s: the new log is not sound", name)
		}
	}
	if salvaged < len(spoilt)/2 {
		t.Errorf("of %d files, only %d were salvaged", len(spoilt), salvaged)
	}
}

func TestDamageWhileServingIsAnError(t *testing.T) {
	data := t.TempDir()
	c := open(t, data)
	c.work(t, 0, 5)
	file := must(os.OpenFile(filepath.Join(data, journal.FileName), os.O_WRONLY, 0))
	defer file.Close()
	must(file.WriteAt(make([]byte, int(must(file.Stat()).Size())-2*os.Getpagesize()), int64(2*os.Getpagesize())))
	_, errRead := c.Trace()
	errWrite := c.Record(Round{Snapshot: env.Snapshot{Now: 999, Nodes: nodes}})
	for _, err := range []error{errRead, errWrite, c.Ready()} {
		if !bytes.Contains(fmt.Append(nil, err), []byte("restart the server")) {
			t.Errorf("got %v", err)
		}
	}
}

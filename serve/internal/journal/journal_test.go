package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func anything(Table, string, []byte) bool { return true }

func open(t *testing.T, dir string) *Journal {
	t.Helper()
	j, err := Open(dir, MinSize, anything)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	return j
}

func TestTheFileStaysBounded(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	j.db.NoSync = true
	const rounds = 1500 // of 3 kB each
	for i := range rounds {
		event := bytes.Repeat([]byte{'e'}, 200+i%300)
		past := []Entry{{fmt.Sprint("job", i), bytes.Repeat([]byte{'j'}, 700)}, {"again", fmt.Append(nil, i)}}
		if err := j.Append(Batch{Events: [][]byte{event, event, event, event, event, event}, Past: past})(); err != nil {
			t.Fatal(err)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, FileName)); err != nil || info.Size() > MinSize {
		t.Errorf("the file has %d bytes (%v)", info.Size(), err)
	}
	all := func([]byte) bool { return true }
	if _, err := j.Events(0, all); !errors.Is(err, ErrGap) {
		t.Errorf("reading from the start gave %v", err)
	}
	if last, err := j.Events(6*rounds-500, all); err != nil || last != 6*rounds {
		t.Errorf("reading the last events gave %d, %v", last, err)
	}
	oldest, _ := j.Past("job0")
	again, _ := j.Past("again")
	if oldest != nil || string(again) != fmt.Sprint(rounds-1) {
		t.Errorf("the oldest job is %.10q, and the one whose name returns is %q", oldest, again)
	}
}

func TestConcurrentBatchesStayWhole(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	var writers sync.WaitGroup
	for i := range 600 {
		writers.Go(func() {
			name := fmt.Append(nil, i)
			if err := j.Append(Batch{Events: [][]byte{name, name}, Past: []Entry{{string(name), name}}})(); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	j.Close()
	if j.Append(Batch{})() == nil {
		t.Error("a closed log took a batch")
	}

	j = open(t, dir)
	var events, jobs []string
	_, errEvents := j.Events(0, func(event []byte) bool { events = append(events, string(event)); return true })
	_, errJobs := j.EachPast(func(job []byte) error { jobs = append(jobs, string(job)); return nil })
	if errEvents != nil || errJobs != nil || len(events) != 1200 || len(jobs) != 600 {
		t.Fatalf("%d events (%v) and %d jobs (%v)", len(events), errEvents, len(jobs), errJobs)
	}
	for i, job := range jobs {
		if events[2*i] != job || events[2*i+1] != job {
			t.Fatalf("job %s has the events %q", job, events[2*i:2*i+2])
		}
	}
}

func TestAFailedBatchIsTriedAgain(t *testing.T) {
	j := open(t, "")
	setLimit := func(size int) {
		_ = j.db.Update(func(*bolt.Tx) error { j.db.MaxSize = size; return nil })
	}
	setLimit(100 << 10) // a full disk
	_, grown := j.Last()
	if err := j.Append(Batch{Events: [][]byte{make([]byte, 200<<10)}})(); err == nil || j.Err() == nil {
		t.Fatal("the write did not fail")
	}
	setLimit(0)
	<-grown
	if last, _ := j.Last(); last != 1 || j.Err() != nil {
		t.Errorf("with room again, the last event is %d and the error %v", last, j.Err())
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	edit := func(change func(*bolt.Tx) error) func(string) error {
		return func(path string) error {
			db, err := bolt.Open(path, 0o600, nil)
			if err != nil {
				return err
			}
			return errors.Join(db.Update(change), db.Close())
		}
	}
	for want, spoil := range map[string]func(path string) error{
		"invalid database": func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("text"), 9000), 0o600) },
		`version is "2"`:   edit(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put([]byte("version"), []byte("2")) }),
		"another program":  edit(func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) }),
	} {
		dir := t.TempDir()
		if err := errors.Join(open(t, dir).Close(), spoil(filepath.Join(dir, FileName))); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir, MinSize, anything); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// A long list of free pages runs on into pages that have no header by which to tell damage.
func TestADamagedListOfFreePagesIsFound(t *testing.T) {
	dir, page := t.TempDir(), os.Getpagesize()
	j := open(t, dir)
	for _, value := range [][]byte{make([]byte, page*page/4), nil, []byte("kept")} {
		if err := j.Append(Batch{Puts: []Put{{Values, Entry{"key", value}}}})(); err != nil {
			t.Fatal(err)
		}
	}
	var lists []int
	err := j.db.View(func(tx *bolt.Tx) error {
		for n := 0; ; n++ {
			switch info, err := tx.Page(n); {
			case info == nil:
				return err
			case info.Type == "freelist" && info.OverflowCount > 0:
				lists = append(lists, n)
			}
		}
	})
	file, errOpen := os.OpenFile(filepath.Join(dir, FileName), os.O_WRONLY, 0)
	if err := errors.Join(err, errOpen, j.Close()); err != nil || len(lists) != 1 {
		t.Fatal(lists, err)
	}
	_, err = file.WriteAt(make([]byte, page), int64((lists[0]+1)*page))
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	j = open(t, dir)
	if j.Salvage() == nil {
		t.Error("the damage was not found")
	}
	if err := j.Append(Batch{Events: [][]byte{make([]byte, 9*page)}})(); err != nil {
		t.Error(err)
	}
}

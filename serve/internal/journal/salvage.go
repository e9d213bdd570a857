package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// A Check reports whether a stored value is sound. bbolt keeps no checksums, so only the log's user
// can tell. The table is empty for an event or a past job.
type Check func(table Table, key string, value []byte) bool

// A Salvage tells of a log that was found damaged, and was rebuilt from what could be read.
type Salvage struct {
	// Aside is where the damaged file now is.
	Aside string
	// Events and Jobs count those that were kept.
	Events, Jobs int
}

var errDamaged = errors.New("the file is damaged")

// guarded turns a panic into an error. That is how bbolt reports a damaged page, and how a file
// that was cut short shows in its memory map.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w (%.200v)", errDamaged, value)
		}
	}()
	return f()
}

// repair reads a whole log, so that no damage is first met while serving. If there is any, it
// puts a copy of the rest in the file's place. It returns nil if there is none.
func repair(path string, sound Check) (*Salvage, error) {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil, nil //nolint:nilerr // opening it makes the file, or says what is wrong
	}
	var db *bolt.DB
	open := func(freelist bool) error {
		return guarded(func() (err error) {
			db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout, ReadOnly: true, PreLoadFreelist: freelist})
			return err
		})
	}
	s := &survey{path: path, pageSize: os.Getpagesize(), sound: sound, patience: int(info.Size() >> 10)}
	err = open(true)
	if errors.Is(err, errDamaged) {
		s.damaged, err = true, open(false)
	}
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) {
		return s.replaceIfALog(err)
	}
	if err != nil {
		return nil, err
	}
	defer db.Close()
	s.pageSize = db.Info().PageSize
	s.tx, err = db.Begin(false)
	if err != nil {
		return nil, err
	}
	defer s.tx.Rollback() //nolint:errcheck // it only read
	switch err := guarded(func() error { return checkVersion(s.tx) }); {
	case errors.Is(err, errForeign):
		return s.replaceIfALog(err)
	case err != nil && !errors.Is(err, errDamaged):
		return nil, err
	}
	for _, name := range buckets {
		s.walk(name, func(_, _ []byte) {})
	}
	if !s.damaged && s.tx.Size() <= info.Size() && hasBothRoots(path, s.pageSize) && s.pagesAddUp() {
		return nil, nil
	}
	return s.replace()
}

// A survey reads a log that may be damaged.
type survey struct {
	path     string
	pageSize int
	tx       *bolt.Tx // nil if bbolt cannot open it
	sound    Check
	patience int // the faults after which a bucket is given up: more than the file has pages
	damaged  bool
}

// pagesAddUp reports whether each page is either in use or free. If not, only a later write would show it.
func (s *survey) pagesAddUp() bool {
	faults := 0
	for range s.tx.Check() {
		faults++
	}
	return faults == 0
}

// walk visits a bucket's sound entries, and returns its sequence and whether that was all of them.
// A cursor that has met a damaged page goes on with the next.
func (s *survey) walk(name []byte, visit func(key, value []byte)) (sequence uint64, whole bool) {
	if s.tx == nil {
		return 0, false
	}
	var cursor *bolt.Cursor
	err := guarded(func() error {
		if bucket := s.tx.Bucket(name); bucket != nil {
			cursor, sequence = bucket.Cursor(), bucket.Sequence()
		}
		return nil
	})
	s.damaged = s.damaged || err != nil
	if cursor == nil {
		return 0, false
	}
	faults := 0
	var last []byte
	for step := cursor.First; faults < s.patience; step = cursor.Next {
		var key, value []byte
		err := guarded(func() error {
			key, value = step()
			if key != nil && (bytes.Compare(key, last) <= 0 || !s.holds(name, key, value, sequence)) {
				return errDamaged
			}
			return nil
		})
		if err != nil {
			s.damaged, faults = true, faults+1
			continue
		}
		if key == nil {
			break
		}
		last = key
		visit(key, value)
	}
	return sequence, faults == 0
}

// queue returns the events or the past jobs by their numbers, and the last number that was given out. If
// the way to some is lost, it looks for them in all pages. They never change, so any copy will do.
func (s *survey) queue(name []byte) (entries map[uint64][]byte, last uint64, err error) {
	entries = map[uint64][]byte{}
	sequence, whole := s.walk(name, func(key, value []byte) { entries[binary.BigEndian.Uint64(key)] = value })
	if whole {
		return entries, sequence, nil
	}
	const most = 1 << 56 // as a number, a job's name of 8 bytes is more
	file, err := os.ReadFile(s.path)
	last = sequence
	for key, value := range leafEntries(file, s.pageSize) {
		_ = guarded(func() error { // an entry of another bucket may make it panic
			if s.holds(name, key, value, cmp.Or(sequence, most)) {
				n := binary.BigEndian.Uint64(key)
				if entries[n] == nil {
					entries[n], last = value, max(last, n)
				}
			}
			return nil
		})
	}
	return entries, last, err
}

// holds reports whether an entry is sound. It may panic if not.
func (s *survey) holds(bucket, key, value []byte, sequence uint64) bool {
	counted := func(key []byte) bool { return len(key) == 8 && binary.BigEndian.Uint64(key) > 0 }
	given := counted(key) && binary.BigEndian.Uint64(key) <= sequence
	switch {
	case bytes.Equal(bucket, metaBucket):
		return true
	case bytes.Equal(bucket, namesBucket):
		return counted(value)
	case bytes.Equal(bucket, eventsBucket):
		return given && s.sound("", "", value)
	case bytes.Equal(bucket, pastBucket):
		name, job := splitPast(value)
		return given && len(name) > 0 && s.sound("", string(name), job)
	}
	return s.sound(Table(bucket), string(key), value)
}

// replaceIfALog is for a file that does not say what it is. Only events show that it was a log.
func (s *survey) replaceIfALog(otherwise error) (*Salvage, error) {
	if events, _, _ := s.queue(eventsBucket); len(events) == 0 {
		return nil, otherwise
	}
	return s.replace()
}

// replace touches the damaged file only once the new one is whole.
func (s *survey) replace() (*Salvage, error) {
	path := s.path
	salvage, fresh := &Salvage{Aside: path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000")}, path+".new"
	defer os.Remove(fresh)
	err := os.RemoveAll(fresh)
	if err == nil {
		err = s.copyTo(fresh, salvage)
	}
	if err == nil {
		err = os.Rename(path, salvage.Aside)
	}
	if err == nil {
		err = os.Rename(fresh, path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w, and what can be read of it could not be copied: %w", errDamaged, err)
	}
	return salvage, nil
}

func (s *survey) copyTo(path string, salvage *Salvage) error {
	events, last, errEvents := s.queue(eventsBucket)
	past, _, errPast := s.queue(pastBucket)
	if err := cmp.Or(errEvents, errPast); err != nil {
		return err
	}
	salvage.Events, salvage.Jobs = len(events), len(past)
	db, err := bolt.Open(path, 0o600, nil)
	if err != nil {
		return err
	}
	errs := []error{db.Update(prepare)}
	var steps []func(*bolt.Tx) error
	flush := func() {
		errs = append(errs, db.Update(func(tx *bolt.Tx) (err error) {
			for i := 0; i < len(steps) && err == nil; i++ {
				err = steps[i](tx)
			}
			return err
		}))
		steps = steps[:0]
	}
	do := func(step func(*bolt.Tx) error) {
		const perWrite = 8192 // a few MB
		steps = append(steps, step)
		if len(steps) == perWrite {
			flush()
		}
	}
	add := func(b Batch) { do(func(tx *bolt.Tx) error { return apply(tx, []Batch{b}, unbounded) }) }
	skipTo := func(seq uint64) { do(func(tx *bolt.Tx) error { return tx.Bucket(eventsBucket).SetSequence(seq) }) }

	for _, seq := range slices.Sorted(maps.Keys(events)) {
		skipTo(seq - 1) // events keep their seqs
		add(Batch{Events: [][]byte{events[seq]}})
	}
	skipTo(last)
	for _, n := range slices.Sorted(maps.Keys(past)) {
		name, job := splitPast(past[n])
		add(Batch{Past: []Entry{{string(name), job}}})
	}
	for _, table := range []Table{Live, Cluster, Values} {
		s.walk([]byte(table), func(key, value []byte) {
			if table == Live {
				salvage.Jobs++
			}
			add(Batch{Puts: []Put{{table, Entry{string(key), value}}}})
		})
	}
	flush()
	return errors.Join(append(errs, db.Close())...)
}

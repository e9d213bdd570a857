package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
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
	s := &survey{sound: sound, patience: int(info.Size() >> 10)}
	err = open(true)
	if errors.Is(err, errDamaged) {
		s.damaged, err = true, open(false)
	}
	if err != nil {
		return nil, err
	}
	defer db.Close()
	s.tx, err = db.Begin(false)
	if err != nil {
		return nil, err
	}
	defer s.tx.Rollback() //nolint:errcheck // it only read
	if err := guarded(func() error { return checkVersion(s.tx) }); err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	}
	for _, name := range buckets {
		s.walk(name, func(_, _ []byte) {})
	}
	if !s.damaged && s.tx.Size() <= info.Size() && hasBothRoots(path, db.Info().PageSize) {
		return nil, nil
	}
	return s.replace(path)
}

// hasBothRoots reports whether the file's first two pages begin alike. If one is lost, bbolt goes
// by the other and says nothing, though that may lack the last write.
func hasBothRoots(path string, pageSize int) bool {
	const magic = 16 // the offset of bbolt's magic number
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 2*pageSize)
	_, err = file.ReadAt(head, 0)
	return err == nil && bytes.Equal(head[magic:][:4], head[pageSize+magic:][:4])
}

// A survey reads a log that may be damaged.
type survey struct {
	tx       *bolt.Tx
	sound    Check
	patience int // the faults after which a bucket is given up: more than the file has pages
	damaged  bool
}

// walk visits a bucket's sound entries, and returns its sequence. A cursor that has met a damaged
// page goes on with the next.
func (s *survey) walk(name []byte, visit func(key, value []byte)) (sequence uint64) {
	var cursor *bolt.Cursor
	err := guarded(func() error {
		if bucket := s.tx.Bucket(name); bucket != nil {
			cursor, sequence = bucket.Cursor(), bucket.Sequence()
		}
		return nil
	})
	s.damaged = s.damaged || err != nil
	if cursor == nil {
		return 0
	}
	var last []byte
	for step, faults := cursor.First, 0; faults < s.patience; step = cursor.Next {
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
	return sequence
}

// holds reports whether an entry is sound. It may panic if not.
func (s *survey) holds(bucket, key, value []byte, sequence uint64) bool {
	counted := func(key []byte) bool { return len(key) == 8 && binary.BigEndian.Uint64(key) > 0 }
	switch {
	case bytes.Equal(bucket, metaBucket):
		return true
	case bytes.Equal(bucket, namesBucket):
		return counted(value)
	case bytes.Equal(bucket, eventsBucket):
		return counted(key) && binary.BigEndian.Uint64(key) <= sequence && s.sound("", "", value)
	case bytes.Equal(bucket, pastBucket):
		name, job := splitPast(value)
		return counted(key) && len(name) > 0 && s.sound("", string(name), job)
	}
	return s.sound(Table(bucket), string(key), value)
}

// replace touches the damaged file only once the new one is whole.
func (s *survey) replace(path string) (*Salvage, error) {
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

	skipTo(s.walk(eventsBucket, func(key, event []byte) {
		salvage.Events++
		skipTo(binary.BigEndian.Uint64(key) - 1) // events keep their seqs
		add(Batch{Events: [][]byte{event}})
	}))
	s.walk(pastBucket, func(_, stored []byte) {
		name, job := splitPast(stored)
		salvage.Jobs++
		add(Batch{Past: []Entry{{string(name), job}}})
	})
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

package journal

import (
	"bytes"
	"encoding/binary"
	"errors"

	bolt "go.etcd.io/bbolt"
)

// Readers lend their bytes for one call of visit, which must not block: a
// writer that has to grow the file waits for it.

// ErrGap says that the event after a given one is gone, or that the given one
// has not happened.
var ErrGap = errors.New("the log does not continue from that event")

// Events visits the durable events after a seq, in order, until visit returns
// false. It returns the seq of the last that it visited.
func (j *Journal) Events(after uint64, visit func(event []byte) bool) (uint64, error) {
	last, _ := j.Last()
	if after > last {
		return after, ErrGap
	} else if after == last {
		return after, nil
	}
	err := j.transact(j.db.View, func(tx *bolt.Tx) error {
		cursor := tx.Bucket(eventsBucket).Cursor()
		key, event := cursor.Seek(number(after + 1))
		for more := true; more && after < last; key, event = cursor.Next() {
			if key == nil || binary.BigEndian.Uint64(key) != after+1 { // it was trimmed, or lost to damage
				return ErrGap
			}
			after, more = after+1, visit(event)
		}
		return nil
	})
	return after, err
}

// Each visits the entries of a table whose keys have a prefix.
func (j *Journal) Each(table Table, prefix string, visit func(key string, value []byte) error) error {
	return j.transact(j.db.View, func(tx *bolt.Tx) error {
		cursor := tx.Bucket([]byte(table)).Cursor()
		for key, value := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, value = cursor.Next() {
			if err := visit(string(key), value); err != nil {
				return err
			}
		}
		return nil
	})
}

// Past returns a copy of a job that has left, or nil.
func (j *Journal) Past(name string) (job []byte, err error) {
	err = j.transact(j.db.View, func(tx *bolt.Tx) error {
		if key := tx.Bucket(namesBucket).Get([]byte(name)); key != nil {
			_, value := splitPast(tx.Bucket(pastBucket).Get(key))
			job = bytes.Clone(value)
		}
		return nil
	})
	return job, err
}

// EachPast visits the jobs that have left, in that order, and reports whether none has been
// dropped. It reads a few at a time, so that a long history does not hold up the writer.
func (j *Journal) EachPast(visit func(job []byte) error) (whole bool, err error) {
	const perRead = 256 // few enough to decode in milliseconds, and enough to make a transaction cheap
	for next, more := uint64(0), true; more && err == nil; {
		err = j.transact(j.db.View, func(tx *bolt.Tx) error {
			cursor := tx.Bucket(pastBucket).Cursor()
			key, stored := cursor.Seek(number(next))
			if next == 0 {
				whole = key == nil || binary.BigEndian.Uint64(key) == 1
			}
			for n := 0; key != nil && n < perRead; n++ {
				_, job := splitPast(stored)
				if err := visit(job); err != nil {
					return err
				}
				next = binary.BigEndian.Uint64(key) + 1
				key, stored = cursor.Next()
			}
			more = key != nil
			return nil
		})
	}
	return whole, err
}

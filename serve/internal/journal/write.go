package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Batch is written whole or not at all.
type Batch struct {
	// Events take the next seqs, in order.
	Events [][]byte
	// Past holds jobs that have left. A name finds the latest that had it.
	Past []Entry
	// Puts are made in order. A nil value deletes.
	Puts []Put
}

// An Entry is a value with its key, which has 1 to 32,768 bytes.
type Entry struct {
	Key   string
	Value []byte
}

// A Put is an entry for a table.
type Put struct {
	Table Table
	Entry
}

// A commit is the batches that share one transaction, and so one wait for the disk.
type commit struct {
	batches []Batch
	done    chan struct{}
	err     error
}

// Append queues a batch behind those before it. The function that it returns
// waits until the batch is durable. If that fails, as on a full disk, the batch
// stays queued and is tried again, so stop appending while [Journal.Err] is set.
func (j *Journal) Append(b Batch) (wait func() error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if errors.Is(j.failure, errClosed) {
		return func() error { return errClosed }
	}
	if j.open == nil {
		j.open = &commit{done: make(chan struct{})}
	}
	c := j.open
	c.batches = append(c.batches, b)
	select {
	case j.work <- struct{}{}:
	default:
	}
	return func() error {
		<-c.done
		return c.err
	}
}

// retryInterval is the pause after a failed write: a full disk is not hammered,
// and the server is ready again within a second of there being room.
const retryInterval = time.Second

func (j *Journal) writeAll() {
	defer close(j.stopped)
	var unwritten []Batch
	var retry <-chan time.Time
	for more := true; more; {
		select {
		case _, more = <-j.work:
		case <-retry:
		}
		j.mu.Lock()
		c := j.open
		j.open = nil
		j.mu.Unlock()
		if c == nil {
			c = &commit{done: make(chan struct{})}
		}
		unwritten = append(unwritten, c.batches...)
		c.err = j.write(unwritten)
		if c.err == nil {
			unwritten, retry = nil, nil
		} else {
			retry = time.After(retryInterval)
		}
		close(c.done)
	}
}

// write makes batches durable, and tells readers.
func (j *Journal) write(batches []Batch) (err error) {
	events, changes := 0, 0
	for _, b := range batches {
		events, changes = events+len(b.Events), changes+len(b.Events)+len(b.Past)+len(b.Puts)
	}
	if j.damage != nil {
		err = j.damage
	} else if changes > 0 {
		err = j.transact(j.db.Update, func(tx *bolt.Tx) error { return apply(tx, batches, j.size) })
		if err != nil {
			err = fmt.Errorf("the decision log cannot be written: %w", err)
		}
		if errors.Is(err, errDamaged) {
			j.damage = err
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if !errors.Is(j.failure, errClosed) {
		j.failure = err
	}
	if err == nil && events > 0 {
		j.last += uint64(events)
		close(j.grown)
		j.grown = make(chan struct{})
	}
	return err
}

// The shares of the file's size that entries may fill. The rest is for the
// tables, for pages that are part full, and for the copies that a commit makes.
const (
	eventsShare = 0.4
	pastShare   = 0.15
)

// unbounded is a size at which nothing is trimmed.
const unbounded = math.MaxInt64

func apply(tx *bolt.Tx, batches []Batch, size int64) error {
	events, past, names := openQueue(tx, eventsBucket), openQueue(tx, pastBucket), tx.Bucket(namesBucket)
	var puts []Put
	var err error
	for _, b := range batches {
		for _, event := range b.Events {
			_, errPush := events.push(event)
			err = cmp.Or(err, errPush)
		}
		for _, job := range b.Past {
			key, errPush := past.push(joinPast(job))
			puts, err = append(puts, Put{Table(namesBucket), Entry{job.Key, key}}), cmp.Or(err, errPush)
		}
		puts = append(puts, b.Puts...)
	}
	return errors.Join(
		err,
		putAll(tx, puts),
		events.trim(eventsShare*float64(size), func(Entry) error { return nil }),
		past.trim(pastShare*float64(size), func(job Entry) error {
			if name, _ := splitPast(job.Value); string(names.Get(name)) == job.Key {
				return names.Delete(name)
			}
			return nil
		}),
	)
}

// putAll goes by key. bbolt splits no page before the commit, so in any other order many
// new keys would each move those before them.
func putAll(tx *bolt.Tx, puts []Put) (err error) {
	order := make([]int, len(puts))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(strings.Compare(puts[a].Key, puts[b].Key), a-b) })
	tables := map[Table]*bolt.Bucket{}
	for _, i := range order {
		put := &puts[i]
		table := tables[put.Table]
		if table == nil {
			table = tx.Bucket([]byte(put.Table))
			table.FillPercent, tables[put.Table] = tableFill, table
		}
		if put.Value == nil {
			err = cmp.Or(err, table.Delete([]byte(put.Key)))
		} else {
			err = cmp.Or(err, table.Put([]byte(put.Key), put.Value))
		}
	}
	return err
}

// tableFill is how full a table's pages are left when they split. It leaves values room to grow.
const tableFill = 0.9

// A queue is a bucket whose keys count up, and whose bytes are counted in meta.
type queue struct {
	bucket, meta *bolt.Bucket
	name         []byte
	bytes        uint64
	before       uint64 // the last key of earlier transactions
}

// entryOverhead is what bbolt adds to a value: its key and a header.
const entryOverhead = 24

func openQueue(tx *bolt.Tx, name []byte) *queue {
	q := &queue{bucket: tx.Bucket(name), meta: tx.Bucket(metaBucket), name: name}
	q.bucket.FillPercent, q.before = 1, q.bucket.Sequence()
	if stored := q.meta.Get(name); len(stored) == 8 {
		q.bytes = binary.BigEndian.Uint64(stored)
	}
	return q
}

func (q *queue) push(value []byte) (key []byte, err error) {
	n, err := q.bucket.NextSequence()
	q.bytes += uint64(len(value) + entryOverhead)
	key = number(n)
	return key, cmp.Or(err, q.bucket.Put(key, value))
}

func (q *queue) delete(key []byte) error {
	q.bytes -= uint64(len(q.bucket.Get(key)) + entryOverhead)
	return q.bucket.Delete(key)
}

// trim drops the oldest entries, but none of this transaction, and stores the count of bytes.
func (q *queue) trim(most float64, dropping func(Entry) error) error {
	var doomed []Entry
	cursor, left := q.bucket.Cursor(), q.bytes
	for key, value := cursor.First(); key != nil && float64(left) > most && binary.BigEndian.Uint64(key) <= q.before; key, value = cursor.Next() {
		doomed, left = append(doomed, Entry{string(key), value}), left-uint64(len(value)+entryOverhead)
	}
	for _, e := range doomed {
		if err := errors.Join(dropping(e), q.delete([]byte(e.Key))); err != nil {
			return err
		}
	}
	return q.meta.Put(q.name, number(q.bytes))
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// A past job is stored behind its name, by which trimming finds it in the index.
func joinPast(job Entry) []byte {
	return append(append(binary.BigEndian.AppendUint16(nil, uint16(len(job.Key))), job.Key...), job.Value...)
}

func splitPast(stored []byte) (name, value []byte) {
	end := 2 + int(binary.BigEndian.Uint16(stored))
	return stored[2:end], stored[end:]
}

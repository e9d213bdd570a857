// Package journal is the decision log: a bbolt file of bounded size that holds
// numbered events, jobs and small values. It stores bytes, and leaves their
// meaning to its user. A Journal is safe for concurrent use.
package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FileName is the log's name in its folder.
const FileName = "decisions.db"

// MinSize is the smallest bound on the file, in bytes. Below it, the pages that
// bbolt keeps for itself would leave little for events.
const MinSize = 1 << 20

const version = "1"

// lockTimeout lets a server that is stopping close the file first.
const lockTimeout = 2 * time.Second

// A Table holds values by key, until they are deleted.
type Table string

// The tables.
const (
	Live    Table = "live"    // jobs that wait or run, by name
	Cluster Table = "cluster" // the rest of the current state
	Values  Table = "values"  // a front end's own
)

var (
	metaBucket   = []byte("meta")
	eventsBucket = []byte("events") // by seq
	pastBucket   = []byte("past")   // jobs that have left, in that order
	namesBucket  = []byte("names")  // keys of past, by job

	buckets = [][]byte{metaBucket, eventsBucket, pastBucket, namesBucket, []byte(Live), []byte(Cluster), []byte(Values)}
)

// A Journal is an open log.
type Journal struct {
	db        *bolt.DB
	size      int64
	temporary string // the folder to remove at the end, if any
	salvage   *Salvage

	mu      sync.Mutex
	open    *commit // gathers batches while the one before is being written
	last    uint64  // the latest durable event
	grown   chan struct{}
	failure error

	// damage is what a write met, after which there is no other: bbolt may still hold its lock.
	damage  error
	work    chan struct{}
	stopped chan struct{}
}

// Open opens the log in a folder, making both if need be. With no folder the
// log is temporary. The oldest entries go to keep the file under size bytes.
// A damaged file is set aside, and what is sound in it is carried over.
func Open(dir string, size int64, sound Check) (*Journal, error) {
	j := &Journal{size: size, grown: make(chan struct{}), work: make(chan struct{}, 1), stopped: make(chan struct{})}
	var err error
	if dir == "" {
		dir, err = os.MkdirTemp("", "roost-")
		j.temporary = dir
		// Where an open file can be unlinked, not even a crash leaves it behind.
		defer os.RemoveAll(dir)
	} else {
		err = os.MkdirAll(dir, 0o750)
	}
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	if err := j.load(path, sound); errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s: another process has it open", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: cannot open it as a decision log: %w; to begin a new log, move the file away", path, err)
	}
	go j.writeAll()
	return j, nil
}

func (j *Journal) load(path string, sound Check) (err error) {
	j.salvage, err = repair(path, sound)
	if err != nil {
		return err
	}
	temporary := j.temporary != ""
	j.db, err = bolt.Open(path, 0o600, &bolt.Options{
		Timeout: lockTimeout, NoSync: temporary, NoGrowSync: temporary, FreelistType: bolt.FreelistMapType,
		InitialMmapSize: int(min(j.size, 1<<30)), // each time that a write outgrows the mapping, bbolt copies all that it holds
	})
	if err != nil {
		return err
	}
	j.db.AllocSize = int(min(j.size/16, 16<<20))
	err = j.transact(j.db.Update, func(tx *bolt.Tx) error {
		if err := prepare(tx); err != nil {
			return err
		}
		j.last = tx.Bucket(eventsBucket).Sequence()
		return nil
	})
	if err != nil {
		j.db.Close()
	}
	return err
}

var errForeign = errors.New("it is another program's database")

func checkVersion(tx *bolt.Tx) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil
	}
	var stored []byte
	if meta := tx.Bucket(metaBucket); meta != nil {
		stored = meta.Get([]byte("version"))
	}
	if n, _ := strconv.Atoi(string(stored)); n <= 0 {
		return errForeign
	} else if string(stored) != version {
		return fmt.Errorf("its version is %q, and this Roost reads %s", stored, version)
	}
	return nil
}

// prepare makes what a new log lacks.
func prepare(tx *bolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put([]byte("version"), []byte(version))
}

// transact runs the database's View or Update. Damage that arose since it was opened is an error.
func (j *Journal) transact(run func(func(*bolt.Tx) error) error, f func(*bolt.Tx) error) error {
	err := guarded(func() error { return run(f) })
	if errors.Is(err, errDamaged) {
		return fmt.Errorf("%s: %w; restart the server, which will save what can be read", j.db.Path(), err)
	}
	return err
}

// Salvage returns nil unless the log was found damaged as it was opened.
func (j *Journal) Salvage() *Salvage { return j.salvage }

// Close writes what was appended and closes the file.
func (j *Journal) Close() error {
	j.mu.Lock()
	if !errors.Is(j.failure, errClosed) {
		j.failure = errClosed
		close(j.work)
	}
	j.mu.Unlock()
	<-j.stopped
	if j.damage != nil {
		return j.damage
	}
	return errors.Join(j.db.Close(), os.RemoveAll(j.temporary))
}

var errClosed = errors.New("the decision log is closed")

// Err says why the log cannot be written at present, or returns nil.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failure
}

// Last returns the seq of the latest durable event, and a channel that is
// closed once there is a later one.
func (j *Journal) Last() (uint64, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last, j.grown
}

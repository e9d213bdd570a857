package fleet

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/internal/scorer"
	"github.com/roost/roost/trainer/internal/rl"
)

// protocol rises with any change to the messages, to the order of a network's
// parameters, or to what a gradient means.
const protocol = 1

// The states of a run.
const (
	running     = "running"
	interrupted = "interrupted" // and may be resumed
	finished    = "finished"
)

// An announcement describes a run. Every protocol keeps it as JSON under the
// same key, with the same first three fields, so that any two can tell that they differ.
type announcement struct {
	Protocol int `json:"protocol"`
	// ID is new for each start of a learner.
	ID uint64 `json:"id,string"`
	// Beat counts the renewals. A change shows that the learner is alive, with no
	// need for two machines to agree on the time.
	Beat int64 `json:"beat"`

	State    string      `json:"state"`
	Features []string    `json:"features"`
	Settings rl.Settings `json:"settings"`
	// Episodes is the digest of the object that holds them.
	Episodes string `json:"episodes"`
}

// parseAnnouncement returns the fields that it can read, which are none of what is not an announcement.
func parseAnnouncement(data []byte) (a announcement) {
	_ = json.Unmarshal(data, &a) // another protocol's later fields may have other types
	a.Settings.Features = a.Features
	return a
}

// compatible reports why this program cannot work for the run.
func (a *announcement) compatible() error {
	const advice = "run the same release of roost on every machine"
	if a.Protocol != protocol {
		return fmt.Errorf("wrong version: the learner speaks protocol %d and this worker protocol %d; %s", a.Protocol, protocol, advice)
	}
	if _, err := scorer.Select(a.Features, agent.AllFeatures()); err != nil {
		return fmt.Errorf("wrong version: the learner's network reads other features than this worker computes: %w; %s", err, advice)
	}
	return nil
}

// Weights and updates are little-endian: an envelope, a header, then float32s.
type (
	envelope struct {
		Protocol uint32
		Run      uint64
	}
	weightsHeader struct {
		Version int64
		Imitate bool
	}
	updateHeader struct {
		Version, Steps int64
		Loss           float32
	}
)

// These lie far beyond any real batch. They keep one message from using up a
// run's steps, or from widening the ranges by which the agent knows unfamiliar states.
const (
	maxSteps   = 1 << 24
	maxFeature = 1e4
)

var errOtherRun = errors.New("it belongs to another run")

// A codec writes and checks the messages of one run.
type codec struct {
	run              uint64
	params, features int
}

func (c codec) encode(parts ...any) []byte {
	data := make([]byte, 0, c.updateSize())
	for _, part := range append([]any{envelope{protocol, c.run}}, parts...) {
		data, _ = binary.Append(data, binary.LittleEndian, part) // fails only for a type of no fixed size
	}
	return data
}

func (c codec) decode(data []byte, parts ...any) error {
	var e envelope
	at, err := binary.Decode(data, binary.LittleEndian, &e)
	size := at
	for _, part := range parts {
		size += binary.Size(part)
	}
	switch {
	case err != nil:
		return errors.New("it is too short to be a message")
	case e.Protocol != protocol:
		return fmt.Errorf("wrong version: it is in protocol %d, not %d", e.Protocol, protocol)
	case e.Run != c.run:
		return errOtherRun
	case len(data) != size:
		return fmt.Errorf("it has %d bytes, not %d", len(data), size)
	}
	for _, part := range parts {
		n, _ := binary.Decode(data[at:], binary.LittleEndian, part) // the length is right
		at += n
	}
	return nil
}

// updateSize is that of the longer of the two messages, in bytes.
func (c codec) updateSize() int {
	return binary.Size(envelope{}) + binary.Size(updateHeader{}) + 4*(c.params+2*c.features)
}

func (c codec) encodeWeights(w *rl.Weights) []byte {
	return c.encode(weightsHeader{w.Version, w.Imitate}, w.Params)
}

// decodeWeights fills w, whose Params have the run's length. After an error, w is not to be used.
func (c codec) decodeWeights(data []byte, w *rl.Weights) error {
	var h weightsHeader
	if err := c.decode(data, &h, w.Params); err != nil {
		return err
	}
	if !finite(w.Params...) {
		return errors.New("it holds NaN or infinity")
	}
	w.Version, w.Imitate = h.Version, h.Imitate
	return nil
}

func (c codec) encodeUpdate(u *rl.Update) []byte {
	return c.encode(updateHeader{u.Version, u.Steps, u.Loss}, u.Gradient, u.Low, u.High)
}

func (c codec) newUpdate() *rl.Update {
	return &rl.Update{Gradient: make([]float32, c.params), Low: make([]float32, c.features), High: make([]float32, c.features)}
}

// decodeUpdate fills u, which is from newUpdate. After an error, u is not to be used.
func (c codec) decodeUpdate(data []byte, u *rl.Update) error {
	var h updateHeader
	switch err := c.decode(data, &h, u.Gradient, u.Low, u.High); {
	case err != nil:
		return err
	case !finite(h.Loss) || !finite(u.Gradient...) || !finite(u.Low...) || !finite(u.High...):
		return errors.New("it holds NaN or infinity")
	case h.Version < 0 || h.Steps < 0 || h.Steps > maxSteps:
		return errors.New("its count of steps or of updates is out of range")
	case slices.Min(u.Low) < -maxFeature || slices.Max(u.High) > maxFeature:
		return errors.New("a feature is out of range")
	}
	u.Version, u.Steps, u.Loss = h.Version, h.Steps, h.Loss
	return nil
}

func finite(xs ...float32) bool {
	for _, x := range xs {
		if !(x >= -math.MaxFloat32 && x <= math.MaxFloat32) {
			return false
		}
	}
	return true
}

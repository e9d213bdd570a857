package bridge

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/internal/rawstate"
)

// version changes with the layout or the meaning of any message. New features,
// new verbs and new keys in the greeting leave it alone.
const version = 1

// maxEnvironments bounds both their numbers and the commands of one request, so that a wrong count
// cannot claim gigabytes. It is far above any vector of environments. The Python package has the same
// bound.
const maxEnvironments = 1 << 16

// The greeting is one line of JSON. All that follows it is binary.
type greeting struct {
	Protocol      int                   `json:"protocol"`
	Verbs         int                   `json:"verbs"`
	Features      []string              `json:"features"`
	MaxCandidates int                   `json:"max_candidates"`
	JCTWeight     float64               `json:"jct_weight"`
	Objective     checkpoints.Objective `json:"objective"`
	Arrays        []rawstate.Array      `json:"arrays,omitempty"` // of the raw state, if replies have it
	Episodes      []episodeEntry        `json:"episodes"`
}

type episodeEntry struct {
	Name string `json:"name"`
	Seed uint64 `json:"seed"`
}

var order = binary.LittleEndian

const (
	verbReset = iota
	verbStep
	verbStepWithWait
	verbDescribe
	verbResult
	verbs // how many there are
)

type command struct {
	environment, verb uint32
	argument          uint32 // the episode of a reset, or the action of a step
	seed              uint64 // of a reset, or the bits of a step's wait
}

// wait returns the seconds after which a wait ends at the latest, or 0 to leave that to the packer.
func (c command) wait() (float64, error) {
	if c.verb == verbStep { // clients leave anything in its seed
		return 0, nil
	}
	seconds := math.Float64frombits(c.seed)
	if !(seconds > 0) {
		return 0, fmt.Errorf("wait: %v is not above 0 seconds", seconds)
	}
	return seconds, nil
}

// commandBytes is a command on the wire: three fields of 4 bytes and one of 8.
const commandBytes = 20

var errCutShort = errors.New("the input ends in the middle of a request")

// readRequest returns io.EOF only if the input ends between requests.
func readRequest(in io.Reader) ([]command, error) {
	var count uint32
	if err := binary.Read(in, order, &count); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errCutShort
	} else if err != nil {
		return nil, err
	}
	if count > maxEnvironments {
		return nil, fmt.Errorf("a request has at most %d commands, not %d; the input is binary, as docs/python.md describes", maxEnvironments, count)
	}
	data := make([]byte, count*commandBytes)
	if _, err := io.ReadFull(in, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errCutShort
	} else if err != nil {
		return nil, err
	}
	commands := make([]command, count)
	for i := range commands {
		b := data[i*commandBytes:]
		commands[i] = command{order.Uint32(b), order.Uint32(b[4:]), order.Uint32(b[8:]), order.Uint64(b[12:])}
	}
	return commands, nil
}

// An outcome is what followed one command.
type outcome struct {
	reward, cost          float64
	candidates, packer    int
	terminated, truncated bool
}

// A reply holds an outcome for each command, and then the candidates of all of
// them, so that a client can read each part as one array. Any raw states follow, and then any descriptions and results, a line each.
type reply struct {
	outcomes, rows, lines []byte
	raw                   *rawStates // nil unless the client asked for them
}

func (r *reply) clear() { r.outcomes, r.rows, r.lines = r.outcomes[:0], r.rows[:0], r.lines[:0] }

func (r *reply) addLine(value any) error {
	line, err := json.Marshal(value)
	r.lines = append(append(r.lines, line...), '\n')
	return err
}

func (r *reply) add(o outcome, rows []float32) {
	b := order.AppendUint64(r.outcomes, math.Float64bits(o.reward))
	b = order.AppendUint64(b, math.Float64bits(o.cost))
	b = order.AppendUint16(b, uint16(o.candidates))
	b = order.AppendUint16(b, uint16(o.packer))
	r.outcomes = append(b, flag(o.terminated), flag(o.truncated))
	r.rows = appendFloats(r.rows, rows)
}

func (r *reply) writeTo(out io.Writer) error {
	r.outcomes = append(r.outcomes, r.rows...) // one write wakes the client once
	if r.raw != nil {
		r.outcomes = r.raw.drain(r.outcomes)
	}
	r.outcomes = append(r.outcomes, r.lines...)
	_, err := out.Write(r.outcomes)
	return err
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

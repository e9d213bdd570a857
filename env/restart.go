package env

import (
	"encoding/json"
	"fmt"
	"math"
)

// Restart is what it costs a job to be stopped and started again: the seconds for
// which each later start holds its GPUs before work goes on. Positive infinity
// says that the job is never stopped, and is written "never".
type Restart float64

const neverJSON = `"never"`

// Never reports whether the job must not be stopped.
func (r Restart) Never() bool { return math.IsInf(float64(r), 1) }

// Allowed reports whether a job with this restart time may be stopped. It is false for nil.
func (r *Restart) Allowed() bool { return r != nil && !r.Never() }

// MarshalJSON implements json.Marshaler.
func (r Restart) MarshalJSON() ([]byte, error) {
	if r.Never() {
		return []byte(neverJSON), nil
	}
	return json.Marshal(float64(r))
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Restart) UnmarshalJSON(data []byte) error {
	if string(data) == neverJSON {
		*r = Restart(math.Inf(1))
	} else if json.Unmarshal(data, (*float64)(r)) != nil {
		return fmt.Errorf("restart: %.40s is neither a number of seconds nor %s", data, neverJSON)
	}
	return nil
}

func checkRestart(j *Job) error {
	if !j.Restart.Allowed() {
		return nil
	}
	return inRange("restart", float64(*j.Restart), 0, MaxTime)
}

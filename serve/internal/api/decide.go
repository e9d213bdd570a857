// Package api holds what travels between a server and its clients: requests,
// answers and events. Times are in seconds, on the clock of the snapshots.
package api

import "github.com/roost/roost/env"

// A Request is the body of POST /v1/decide.
type Request struct {
	env.Snapshot
	// Unfinished names the jobs that have left since the last snapshot with work to do.
	Unfinished []string `json:"unfinished,omitempty"`
	// Stopping lists the jobs that were told to stop, and still hold their GPUs. In the
	// snapshot they wait.
	Stopping []Stopping `json:"stopping,omitempty"`
	// TimeLimit replaces the server's time limit. Zero means none.
	TimeLimit *float64 `json:"time_limit,omitempty"`
	// Simulation names the simulated run that the snapshot is of, if it is. Run times
	// are then learned from that run alone, and not kept. It travels in [SimulationHeader].
	Simulation string `json:"-"`
}

// A Stopping job has yet to leave its GPUs.
type Stopping struct {
	Job string   `json:"job"`
	On  []string `json:"on"`
}

// SimulationHeader is no field of the body, which a server that lacks it would refuse.
const SimulationHeader = "Roost-Simulation"

// An Answer holds the decisions of one instant.
type Answer struct {
	// Decisions are the stops and starts in the order in which they were decided, then the
	// waits, oldest first. Each job that is pending or stopped has one start or one wait.
	Decisions []Decision `json:"decisions"`
	// Reslices are the new shares of sliced jobs.
	Reslices []Decision   `json:"reslices,omitempty"`
	History  *env.History `json:"history"`
	// Wake is when to ask again even if no job has come or gone; zero for never.
	Wake float64 `json:"wake,omitempty"`

	// State is the cluster once the decisions are carried out.
	State *env.State `json:"-"`
}

// The actions of a [Decision].
const (
	Start   = "start"
	Wait    = "wait"
	Reslice = "reslice"
	Stop    = "stop"
)

// The causes of a wait.
const (
	NoRoom   = "no_room"  // no GPUs that the job may use can take it now
	Reserved = "reserved" // the starvation guard has reserved nodes for the job
	Quota    = "quota"    // the job would take its account past its quota
	Held     = "held"     // it could start, and the policy chose to wait
	Queued   = "queued"   // it could start, but other jobs were weighed first
	Blocked  = "blocked"  // the cluster's manager forbids the start
)

// A Decision says what one job is to do, and why.
type Decision struct {
	Job    string   `json:"job"`
	Action string   `json:"action"`
	On     []string `json:"on,omitempty"`
	// Share is a sliced job's claim on its GPU. Zero counts as 1.
	Share      float64 `json:"share,omitempty"`
	Source     string  `json:"source"`
	Confidence float64 `json:"confidence"`
	Reason     string  `json:"reason"`

	// For is the job that a stop benefits, which is the stopped one if that moves.
	For string `json:"for,omitempty"`
	// After names the jobs that must have left their GPUs before a start is carried out.
	After []string `json:"after,omitempty"`
	// Progress is what the job has behind it, after a stop and before a start.
	Progress env.Progress `json:"-"`
	// Partners are the jobs with which a started job shares its GPUs.
	Partners []string `json:"partners,omitempty"`
	// Cause sorts waits. A job's wait is logged again only when its cause, its
	// source or the sign of its slack changes.
	Cause string `json:"cause,omitempty"`
	// RoomAt is the earliest that a waiting job is expected to fit; zero if unknown.
	RoomAt float64 `json:"room_at,omitempty"`
	// Slack is the time to spare before the deadline, if there is one: from the
	// expected end of a start, or from an ideal start now for a wait.
	Slack *float64 `json:"slack,omitempty"`

	// Alternatives are the best-scored moves. Only the log and the stream have them.
	Alternatives []Alternative `json:"alternatives,omitempty"`
	// Shadow marks a decision that was not acted on.
	Shadow bool `json:"shadow,omitempty"`
}

// An Alternative is a move that a policy scored. Higher is better, on a scale
// that means something within one decision only.
type Alternative struct {
	Action string   `json:"action"`
	Job    string   `json:"job,omitempty"`
	Node   string   `json:"node,omitempty"` // the first, if it spans several
	Type   string   `json:"gpu_type,omitempty"`
	GPUs   int      `json:"gpus,omitempty"`
	Nodes  int      `json:"nodes,omitempty"`
	Beside string   `json:"partner,omitempty"`
	Stops  []string `json:"stops,omitempty"`
	Time   float64  `json:"run_time,omitempty"`
	Meets  bool     `json:"meets_deadline,omitempty"`
	Score  float32  `json:"score"`
	Chosen bool     `json:"chosen,omitempty"`
}

package api

import (
	"time"

	"github.com/roost/roost/env"
)

// A Header is what every event has. The fields of its body lie beside these.
type Header struct {
	Seq  uint64    `json:"seq"`
	Type string    `json:"type"`
	Time time.Time `json:"time"` // on the server's clock
	Now  float64   `json:"now"`  // of the latest snapshot
}

// The types of event, with their bodies.
const (
	EventState    = "state"    // State; sent to one client, never logged
	EventPolicy   = "policy"   // Policy
	EventNodes    = "nodes"    // NodeChanges
	EventDecision = "decision" // Decision
	EventJob      = "job"      // Job
	EventEnd      = "end"      // Job
	EventShadow   = "shadow"   // Comparison
	EventReplay   = "replay"   // Replay
	EventTotals   = "totals"   // Totals
)

// State is all that a client needs before it follows events.
type State struct {
	// Gap says that the log cannot resume from where the client asked.
	Gap bool `json:"gap,omitempty"`
	Policy
	Nodes  []Node `json:"nodes"`
	Jobs   []Job  `json:"jobs"`
	Totals Totals `json:"totals"`
	// Replay is the latest, if there has been one.
	Replay *Replay `json:"replay,omitempty"`
}

// Policy tells of a server that has started, or has loaded its checkpoint again.
type Policy struct {
	Policy   string `json:"policy"`
	Reloaded bool   `json:"reloaded,omitempty"`
	// Checkpoint is nil for a policy without a network. Candidate is only replayed.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	Candidate  *Checkpoint `json:"candidate,omitempty"`
	FairShare  *FairShare  `json:"fair_share,omitempty"`
}

// FairShare is [env.FairShare], where that is on.
type FairShare struct {
	Weights map[string]float64 `json:"weights,omitempty"`
	Quotas  map[string]int     `json:"quotas,omitempty"`
}

// A Node is a machine, with what its own reports hold against its GPUs.
type Node struct {
	env.Node
	Problems map[int]string `json:"problems,omitempty"` // by GPU index
}

// NodeChanges lists the nodes that are new or changed, and the names of those gone.
type NodeChanges struct {
	Nodes   []Node   `json:"nodes,omitempty"`
	Removed []string `json:"removed,omitempty"`
}

// The statuses of a [Job].
const (
	Waiting   = "waiting"
	Running   = "running"
	Ended     = "ended"     // it ran to its end
	Withdrawn = "withdrawn" // it left without that
)

// A Job is where one job stands.
type Job struct {
	Job      string   `json:"job"`
	Status   string   `json:"status"`
	Model    string   `json:"model,omitempty"`
	GPUs     int      `json:"gpus"`
	Submit   float64  `json:"submit"`
	Deadline float64  `json:"deadline,omitempty"`
	On       []string `json:"on,omitempty"`
	// Account is its account, or else its user. Fraction is its part of a GPU, if it asked for one.
	Account  string  `json:"account,omitempty"`
	Fraction float64 `json:"fraction,omitempty"`
	// Endless is true of a service or a notebook, which has no expected end.
	Endless bool `json:"endless,omitempty"`
	// Stops is how often it has been stopped or lost its node, and Held for how long it had GPUs before that.
	Stops int     `json:"stops,omitempty"`
	Held  float64 `json:"held,omitempty"`
	// Start is when it was last started; or, if no snapshot says, first seen running.
	Start *float64 `json:"start,omitempty"`
	// End is expected while it runs, and a fact once it has left.
	End float64 `json:"end,omitempty"`
	// Slack is as in [Decision]. A waiting job's falls as time passes.
	Slack *float64 `json:"slack,omitempty"`
	Late  bool     `json:"late,omitempty"` // it ended after its deadline
	// AtRisk is true of each job that [Totals] count so.
	AtRisk bool `json:"at_risk,omitempty"`
	// Cause and Reason are those of its latest decision, which was made at DecidedAt.
	Cause     string  `json:"cause,omitempty"`
	Reason    string  `json:"reason,omitempty"`
	DecidedAt float64 `json:"decided_at"`
}

// A JobReport is the answer to GET /v1/jobs/{job}.
type JobReport struct {
	Job
	// Decision is the latest about the job.
	Decision *Decision `json:"decision,omitempty"`
	// LastStop is the latest decision that stopped it, made at StoppedAt.
	LastStop  *Decision `json:"last_stop,omitempty"`
	StoppedAt float64   `json:"stopped_at,omitempty"`
	// Request is the job as it was first seen. One that gave no work gets its real
	// start and run time when it leaves.
	Request env.Job `json:"request"`
}

// A Comparison sets what Roost would have done beside what really happened.
type Comparison struct {
	Job    string   `json:"job"`
	Roost  Decision `json:"roost"`
	Actual Outcome  `json:"actual"`
	Agrees bool     `json:"agrees"`
}

// An Outcome is what another scheduler did with a job.
type Outcome struct {
	Action string `json:"action"`
	// On lists GPUs, or nodes where the GPUs are not known.
	On []string `json:"on,omitempty"`
}

// Totals sum up the cluster now, and everything since the log began.
type Totals struct {
	GPUs        int     `json:"gpus"`
	Busy        int     `json:"busy"`
	Utilisation float64 `json:"utilisation"` // Busy / GPUs
	Running     int     `json:"running"`
	Waiting     int     `json:"waiting"`
	// AtRisk counts the jobs that are expected to miss their deadline.
	AtRisk int  `json:"at_risk"`
	Shadow bool `json:"shadow,omitempty"`

	Ended int `json:"ended"`
	Met   int `json:"deadlines_met"`
	Late  int `json:"deadlines_missed"`
	// Decisions counts the logged ones that a policy made, and Fallbacks those of
	// them that the packer made in its stead.
	Decisions int `json:"decisions"`
	Fallbacks int `json:"fallbacks"`
	Compared  int `json:"compared"`
	Agreed    int `json:"agreed"`
}

package api

import "time"

// A Queue is the answer to GET /v1/queue. Unlike events, it has every job's latest reason.
type Queue struct {
	// Seq is that of the latest event. Now and Time are of the latest snapshot, on its own
	// clock and on the server's.
	Seq  uint64    `json:"seq"`
	Now  float64   `json:"now"`
	Time time.Time `json:"time,omitzero"`
	// At is when the slack and risks are as stated.
	At float64 `json:"at"`

	// Waiting counts all waiting jobs, and AtRisk those of them that are expected to be late.
	Waiting       int `json:"waiting"`
	AtRisk        int `json:"at_risk"`
	RunningAtRisk int `json:"running_at_risk"`

	// Jobs are those at risk first, and then those with least slack. More match, and are not listed.
	Jobs       []Job `json:"jobs"`
	More       int   `json:"more"`
	MoreAtRisk int   `json:"more_at_risk"`
}

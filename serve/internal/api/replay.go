package api

// A Replay sets what really happened beside what the gym says would have happened under
// Roost. Every side has the same jobs, and is counted from From to To and no further.
type Replay struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// Jobs are those compared. Unfinished of them still wait or run, so nobody knows their
	// run time, and in the replay they never end.
	Jobs       int `json:"jobs"`
	Unfinished int `json:"unfinished"`
	// Earlier jobs ran already at From. They keep their GPUs for as long as they really did.
	Earlier int `json:"earlier"`
	// LeftOut jobs were withdrawn before they started, are blocked, or do not fit the cluster.
	LeftOut int `json:"left_out"`
	// Problem says why there are no scores.
	Problem string `json:"problem,omitempty"`

	Actual    *Score `json:"actual,omitempty"`
	Roost     *Score `json:"roost,omitempty"`
	Candidate *Score `json:"candidate,omitempty"`

	// Accounts are those whose waits differ most, and Sizes divide the jobs by their GPUs.
	Accounts []Waits `json:"accounts,omitempty"`
	Sizes    []Waits `json:"sizes,omitempty"`
	// Gainers and Losers are the single jobs for which Roost makes the most difference.
	Gainers []Waits `json:"gainers,omitempty"`
	Losers  []Waits `json:"losers,omitempty"`
}

// A Score is how the jobs fared under one scheduler.
type Score struct {
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// Waited is the sum of the jobs' time without GPUs, and Spent of that with and without.
	Waited      float64 `json:"waited"`
	Spent       float64 `json:"spent"`
	LongestWait float64 `json:"longest_wait"`
	// Met and Late count the deadlines whose outcome is known on every side.
	Met  int `json:"deadlines_met"`
	Late int `json:"deadlines_missed"`
	// Gain and Lose count the jobs that wait less, and more, than they really did.
	Gain int `json:"gain"`
	Lose int `json:"lose"`
}

// Waits are the summed waits of some jobs on each side of a [Replay].
type Waits struct {
	Name      string  `json:"name"`
	Jobs      int     `json:"jobs"`
	Actual    float64 `json:"actual"`
	Roost     float64 `json:"roost"`
	Candidate float64 `json:"candidate,omitempty"`
}

// A Checkpoint names a trained network.
type Checkpoint struct {
	// Name is that of its file, or "shipped". ID begins the SHA-256 of its contents.
	Name string `json:"name"`
	ID   string `json:"id"`
}

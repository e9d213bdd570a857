package ctl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Job is one record of the queue: a job, a task of an array, or the waiting tasks that
// Slurm keeps as one. Times count from 1970, and memory and disk are in MiB.
type Job struct {
	ID      Number `json:"job_id"`
	Name    string `json:"name"`
	User    string `json:"user_name"`
	UID     Number `json:"user_id"`
	Account string `json:"account"`
	QOS     string `json:"qos"`
	// Comment is its user's, and AdminComment only an administrator can change.
	Comment      string `json:"comment"`
	AdminComment string `json:"admin_comment"`

	Array    Number `json:"array_job_id"`
	Task     Number `json:"array_task_id"`
	TaskList string `json:"array_task_string"`
	// Tasks are those of TaskList, rising.
	Tasks []int `json:"-"`
	// Throttle is the most tasks of the array that may run at once.
	Throttle Number `json:"array_max_tasks"`

	State      Words  `json:"job_state"`
	Reason     string `json:"state_reason"`
	Priority   Number `json:"priority"` // 0 if it is on hold
	Nice       Number `json:"nice"`
	Dependency string `json:"dependency"`
	Submit     Number `json:"submit_time"`
	Begin      Number `json:"eligible_time"`
	Start      Number `json:"start_time"`
	End        Number `json:"end_time"`
	Deadline   Number `json:"deadline"`
	Limit      Number `json:"time_limit"`   // minutes
	LeastLimit Number `json:"time_minimum"` // what Slurm may lower it to
	Batch      bool   `json:"batch_flag"`
	Requeue    bool   `json:"requeue"`

	Partitions  Words  `json:"partition"`
	Required    string `json:"required_nodes"`
	Excluded    string `json:"excluded_nodes"`
	Features    string `json:"features"`
	Prefer      string `json:"prefer"`
	Reservation string `json:"resv_name"`
	Licenses    string `json:"licenses"`
	BurstBuffer string `json:"burst_buffer"`
	Federation  string `json:"federation_origin"`
	Het         Number `json:"het_job_id"`
	Contiguous  bool   `json:"contiguous"`
	Shared      Words  `json:"shared"`

	MinNodes   Number `json:"node_count"`
	MaxNodes   Number `json:"max_nodes"`
	Processes  Number `json:"tasks"`
	CPUs       Number `json:"cpus"`
	NodeCPUs   Number `json:"minimum_cpus_per_node"`
	NodeMemory Number `json:"memory_per_node"`
	CPUMemory  Number `json:"memory_per_cpu"`
	NodeDisk   Number `json:"minimum_tmp_disk_per_node"`
	GPUCPUs    string `json:"cpus_per_tres"`
	GPUMemory  string `json:"memory_per_tres"`
	PerJob     string `json:"tres_per_job"`
	PerNode    string `json:"tres_per_node"`
	PerSocket  string `json:"tres_per_socket"`
	PerTask    string `json:"tres_per_task"`

	// Nodes are those that it has or had, and GRES what it has on each of them.
	Nodes string   `json:"nodes"`
	GRES  []string `json:"gres_detail"`
}

// A Queue is every job that the controller still knows, which includes those that ended minutes ago.
type Queue struct {
	// Release is Slurm's, such as 22.05.8.
	Release string
	Jobs    []*Job
	// Faults say why records were left out.
	Faults []error
}

// Queue reads the jobs.
func (c *Client) Queue(ctx context.Context) (q Queue, err error) {
	err = c.call(ctx, readLimit, nil, q.read, "squeue", "--json", "--all", "--states=all")
	return q, err
}

func (q *Queue) read(text []byte) error {
	var answer struct {
		envelope
		Jobs []json.RawMessage
	}
	if err := decode(text, &answer, &answer.envelope); err != nil {
		return err
	}
	if answer.Jobs == nil {
		return fmt.Errorf("%w: it has no list of jobs, and begins %.60q", ErrNonsense, text)
	}
	q.Release = answer.Meta.Slurm.Release
	for _, record := range answer.Jobs {
		job := new(Job)
		if err := job.read(record); err != nil {
			q.Faults = append(q.Faults, fmt.Errorf("job %d: %w", job.ID, err))
		} else {
			q.Jobs = append(q.Jobs, job)
		}
	}
	if len(q.Jobs) == 0 && len(q.Faults) > 0 { // to go on would be to say that all had left
		return fmt.Errorf("%w: %w", ErrNonsense, q.Faults[0])
	}
	return nil
}

func (j *Job) read(record []byte) (err error) {
	if err := json.Unmarshal(record, j); err != nil {
		return err
	}
	if j.ID <= 0 || j.Submit <= 0 || len(j.State) == 0 {
		return errors.New("it lacks job_id, submit_time or job_state")
	}
	// Up to 23.02, COMPLETING hides whether the job has ended or was requeued.
	if len(j.State) == 1 && j.State.Has("COMPLETING") && j.Begin > j.Start {
		j.State = append(j.State, "PENDING")
	}
	j.Tasks, err = readTasks(j.TaskList)
	return err
}

// Waits reports whether the job is in the queue, perhaps while its last run winds up.
func (j *Job) Waits() bool {
	return j.State.Has("PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD")
}

// Runs reports whether the job has its GPUs.
func (j *Job) Runs() bool {
	return !j.Waits() && j.State.Has("RUNNING", "SUSPENDED", "CONFIGURING", "STOPPED", "SIGNALING", "RESIZING")
}

// WindsUp reports whether a run is over, and its processes have yet to end.
func (j *Job) WindsUp() bool { return j.State.Has("COMPLETING") }

// Names are those by which users and scontrol know the record's jobs, such as 7 or 3_1.
func (j *Job) Names() []string {
	if j.Array == 0 {
		return []string{strconv.Itoa(int(j.ID))}
	}
	tasks := j.Tasks
	if tasks == nil {
		tasks = []int{int(j.Task)}
	}
	names := make([]string, len(tasks))
	for i, task := range tasks {
		names[i] = fmt.Sprintf("%d_%d", j.Array, task)
	}
	return names
}

// Selectors name all of the record's jobs to scontrol, and no others. There is one, unless that would pass scontrol's longest line.
func (j *Job) Selectors() (selectors []string) {
	const mostRanges = 150
	if j.Tasks == nil {
		return j.Names()
	}
	var ranges []string
	for first, i := 0, 1; i <= len(j.Tasks); i++ {
		if i < len(j.Tasks) && j.Tasks[i] == j.Tasks[i-1]+1 {
			continue
		}
		ranges, first = append(ranges, fmt.Sprintf("%d-%d", j.Tasks[first], j.Tasks[i-1])), i
		if len(ranges) == mostRanges || i == len(j.Tasks) {
			selectors, ranges = append(selectors, fmt.Sprintf("%d_[%s]", j.Array, strings.Join(ranges, ","))), nil
		}
	}
	return selectors
}

// readTasks spells out a list such as 1-9:2,20%4.
func readTasks(list string) (tasks []int, err error) {
	const highest = 4_000_001 // Slurm's bound on MaxArraySize
	ranges, _, _ := strings.Cut(strings.Trim(list, "[]"), "%")
	if ranges == "" {
		return nil, nil
	}
	for item := range strings.SplitSeq(ranges, ",") {
		first, last, step := 0, 0, 1
		n, _ := fmt.Sscanf(item, "%d-%d:%d", &first, &last, &step)
		if n == 1 {
			last = first
		}
		if n == 0 || first < 0 || last < first || last > highest || step < 1 || step > highest || len(tasks) > 0 && first <= tasks[len(tasks)-1] {
			return nil, fmt.Errorf("%.40q is not a list of tasks", list)
		}
		for task := first; task <= last; task += step {
			tasks = append(tasks, task)
		}
	}
	return tasks, nil
}

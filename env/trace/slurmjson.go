package trace

import (
	"errors"
	"fmt"
	"strings"
)

// sacctList turns `sacct --json` into the table of `sacct -P`.
var sacctList = jsonList{
	key: "jobs", format: &slurm, what: "a job from sacct --json",
	header: []string{
		"JobID", "Submit", "Start", "End", "ElapsedRaw", "State", "AllocTRES", "Comment", "User", "Account", "JobName", "TimelimitRaw",
	},
	item: func() jsonItem { return new(sacctJob) },
	read: []string{"job_id", "user", "account", "name", "comment", "state", "time", "tres", "het"},
}

// Older versions give as bare numbers what sacct -P prints as UNLIMITED and
// Partition_Limit: Slurm's INFINITE and NO_VAL.
const noLimit, partitionLimit = "4294967295", "4294967294"

var errLiveJobs = errors.New("this JSON is from squeue or scontrol, which list only the jobs of this moment; " + dumpAdvice)

// A sacctJob is the part of a job in `sacct --json` that a trace needs.
type sacctJob struct {
	ID                  loose `json:"job_id"`
	User, Account, Name loose
	Comment             struct{ Job loose }
	State               struct{ Current loose }
	Time                struct{ Submission, Start, End, Elapsed, Limit loose }
	TRES                struct {
		Allocated []struct{ Type, Name, Count loose }
	}
	Het struct {
		ID     loose `json:"job_id"`
		Offset loose `json:"job_offset"`
	}

	// Only squeue and scontrol give these.
	LiveState  loose `json:"job_state"`
	LiveSubmit loose `json:"submit_time"`
}

// cells returns the job as `sacct -P` would print it.
func (j *sacctJob) cells() ([]string, error) {
	switch {
	case j.LiveState != "" || j.LiveSubmit != "":
		return nil, errLiveJobs
	case j.ID == "" || j.Time.Submission == "":
		return nil, errors.New("the job lacks job_id or time.submission, which sacct --json gives; " + dumpAdvice)
	case j.Het.ID != "" && j.Het.ID != "0" && j.Het.Offset != "":
		j.ID = j.Het.ID + "+" + j.Het.Offset
	}
	var resources []string
	for _, r := range j.TRES.Allocated {
		resources = append(resources, fmt.Sprintf("%s/%s=%s", r.Type, r.Name, r.Count))
	}
	when := func(at loose) string {
		if at == "0" {
			return "None"
		}
		return string(at)
	}
	limit := string(j.Time.Limit)
	if limit == noLimit || limit == partitionLimit {
		limit = ""
	}
	return []string{
		string(j.ID), when(j.Time.Submission), when(j.Time.Start), when(j.Time.End), string(j.Time.Elapsed),
		string(j.State.Current), strings.Join(resources, ","), string(j.Comment.Job),
		string(j.User), string(j.Account), strings.ReplaceAll(string(j.Name), "\r", ""), limit,
	}, nil
}

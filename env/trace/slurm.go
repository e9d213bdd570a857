package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	sacctCommand = "sacct -a -X -D -P -S START -o JobID,User,Account,Submit,Start,End,ElapsedRaw,TimelimitRaw,State,AllocTRES,JobName"
	tresColumns  = "AllocTRES|AllocGRES|ReqTRES|ReqGRES"
	// sacct does not say how many shards make a GPU. This is a guess, which the reader
	// remarks on and Options.ShardsPerGPU replaces.
	defaultShards = 4
)

var slurm = format{
	name:  "Slurm",
	marks: []string{"JobID|JobIDRaw", tresColumns},
	columns: map[string]string{
		"job": "JobID|JobIDRaw", "submit": "Submit|Eligible", "start": "Start", "end": "End",
		"duration": "ElapsedRaw|Elapsed", "tres": tresColumns,
		"state": "State", "comment": "Comment", "free text": "JobName",
		"user": "User|UID", "account": "Account", "name": "JobName", "limit": "TimelimitRaw|Timelimit", "outcome": "State",
	},
	units:       map[string]float64{"limit": 60}, // a bare limit is in minutes
	epoch:       true,                            // with SLURM_TIME_FORMAT=%s, and in JSON
	reusesNames: true,                            // a requeued job keeps its ID, and IDs wrap round
	skip:        slurmSkip,
	finish:      slurmJob,
	advice:      "dump the jobs with `" + sacctCommand + "`",
}

var (
	jobStep      = regexp.MustCompile(`^\d[\d_+]*\.\S+$`)
	commentModel = regexp.MustCompile(`(?:^|[\s,;])model=([^\s,;]+)`)
	// gpuResource matches gres/gpu:a100=2 and the older gpu:a100:2, but not gres/gpumem.
	gpuResource = regexp.MustCompile(`^(?:gres[/:])?(gpu|shard)(?::(.+?))??(?:[=:](-?\d+)(?:\(.*)?)?$`)
)

func slurmSkip(r *row) string {
	start := r.column("start")
	switch {
	case jobStep.MatchString(r.Cell(r.column("job"))):
		return "steps of a job that has its own row"
	case start.Present() && r.Missing(start), strings.EqualFold(r.Cell(r.column("state")), "PENDING"):
		return neverStarted
	}
	return ""
}

func slurmJob(r *row) {
	if model := commentModel.FindStringSubmatch(r.Text(r.column("comment"))); model != nil && r.job.Model == "" {
		r.job.Model = model[1]
	}
	if end := r.column("end"); strings.EqualFold(r.Cell(r.column("state")), "RUNNING") || end.Present() && r.Missing(end) {
		r.remark(stillRunning)
	}
	if r.column("gpus").Present() {
		return
	}
	gpus, gpuType := r.resource("gpu")
	if gpus == 0 {
		var shards int
		shards, gpuType = r.resource("shard")
		each := cmp.Or(r.options.ShardsPerGPU, defaultShards)
		gpus = (shards + each - 1) / each
		if shards > 0 {
			r.remark(fmt.Sprintf("took %d shards for one GPU in %%s; --shards-per-gpu changes that", each))
		}
		if shards < each {
			r.job.Fraction = float64(shards) / float64(each)
		}
	}
	r.job.GPUs = gpus
	if r.job.Duration > 0 {
		r.job.MeasuredOn = cmp.Or(r.job.MeasuredOn, gpuType)
	}
}

// resource counts the job's GPUs or shards, and gives their type if they have
// just one. Slurm lists them by type and once more in total.
func (r *row) resource(kind string) (count int, gpuType string) {
	column := r.column("tres")
	var total, byType, types int
	for item := range strings.SplitSeq(strings.ToLower(r.Cell(column)), ",") {
		if !strings.Contains(item, kind) {
			continue
		}
		parts := gpuResource.FindStringSubmatch(strings.TrimSpace(item))
		if parts == nil || parts[1] != kind {
			continue
		}
		n, err := strconv.ParseUint(cmp.Or(parts[3], "1"), 10, 24)
		if err != nil || strings.Contains(parts[2], "=") {
			r.Fail(column, fmt.Errorf("%.40q does not give a count", item))
		}
		if parts[2] == "" {
			total = int(n)
		} else {
			byType, types, gpuType = byType+int(n), types+1, parts[2]
		}
	}
	if types != 1 || total > byType {
		gpuType = ""
	}
	return max(total, byType), gpuType
}

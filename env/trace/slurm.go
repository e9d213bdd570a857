package trace

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/roost/roost/internal/table"
)

const (
	sacctCommand = "sacct -a -X -D -P -S START -o JobID,User,Account,Submit,Start,End,ElapsedRaw,TimelimitRaw,State,AllocTRES,JobName"
	dumpAdvice   = "dump Slurm's jobs with `" + sacctCommand + "`"
	tresAdvice   = "Slurm records GPUs only from the time when slurm.conf has AccountingStorageTRES=gres/gpu"
	tresColumns  = "AllocTRES|AllocGRES|ReqTRES|ReqGRES"
)

var slurm = format{
	name:  "Slurm",
	marks: []string{"JobID|JobIDRaw", tresColumns},
	columns: map[string]string{
		"job": "JobID|JobIDRaw", "submit": "Submit|Eligible", "start": "Start", "end": "End",
		"duration": "ElapsedRaw|Elapsed", "suspended": "Suspended", "state": "State", "comment": "Comment", "command": "SubmitLine",
		"AllocTRES": "AllocTRES", "AllocGRES": "AllocGRES", "ReqTRES": "ReqTRES", "ReqGRES": "ReqGRES", "node count": "NNodes|AllocNodes",
		"user": "User|UID", "account": "Account", "name": "JobName", "limit": "TimelimitRaw|Timelimit", "outcome": "State",
	},
	units:       map[string]float64{"limit": 60}, // a bare limit is in minutes
	epoch:       true,                            // with SLURM_TIME_FORMAT=%s, and in JSON
	reusesNames: true,                            // a requeued job keeps its ID, and IDs wrap round
	countsGPUs:  true,
	shape:       sacctShape,
	skip:        slurmSkip,
	finish:      slurmJob,
	advice:      dumpAdvice,
	ifNoGPUs:    tresAdvice,
}

var (
	jobStep      = regexp.MustCompile(`^\d[\d_+]*\.\S+$`)
	jobPart      = regexp.MustCompile(`^\d+\+\d+$`)
	commentModel = regexp.MustCompile(`(?:^|[\s,;])model=([^\s,;]+)`)
	asksForGPUs  = regexp.MustCompile(`\s(--gpus\S*[= ]|-G ?|--gres[= ]\S*gpu[:\w.]*?:)[1-9]`)
)

// sacctShapes say what sacct prints in a column. It never quotes, so only they show where free text ends.
var sacctShapes = []struct {
	columns string
	cell    *regexp.Regexp // nil for free text
}{
	{"JobName|Comment|AdminComment|SystemComment|Extra|SubmitLine|WorkDir|Constraints|Container|StdIn|StdOut|StdErr|WCKey|Licenses|Reason|Reservation|McsLabel", nil},
	{"JobID|JobIDRaw", regexp.MustCompile(`^\d[\d_+,:%\[\]-]*(\.\S+)?$`)},
	{"Submit|Eligible|Start|End", regexp.MustCompile(`^(\d[\d/.-]{5}[\w :.+/-]*|Unknown|None|)$`)},
	{"Elapsed|ElapsedRaw|Suspended|Timelimit|TimelimitRaw|NNodes|NCPUS|AllocCPUS|ExitCode|UID", regexp.MustCompile(`^([\d:.K-]*|UNLIMITED|Partition_Limit|INVALID)$`)},
	{"State", regexp.MustCompile(`^[A-Z_]{2,}\+?( by \d+)?$`)},
	{"AllocTRES|ReqTRES", regexp.MustCompile(`^$|(^|,)(billing|cpu|mem|node|gres/\S+)=\d`)},
	{"AllocGRES|ReqGRES", regexp.MustCompile(`^$|^gpu$|^[\w/:.,()+-]+:\d[\w:,()-]*$`)},
}

func sacctShape(title string) table.Shape {
	if title == "" { // sacct -p ends each line with a bar
		return table.Shape{Fits: func(cell string) bool { return cell == "" }}
	}
	for _, s := range sacctShapes {
		switch {
		case !hasColumn([]string{title}, s.columns):
		case s.cell == nil:
			return table.Shape{Free: true}
		default:
			return table.Shape{Fits: s.cell.MatchString}
		}
	}
	return table.Shape{}
}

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
	end := r.column("end")
	r.running = strings.EqualFold(r.Cell(r.column("state")), "RUNNING") || end.Present() && r.Missing(end)
	if r.byClock && r.job.Duration > 0 { // Elapsed leaves this out already
		r.job.Duration = max(r.job.Duration-r.Duration(r.column("suspended")), 0)
	}
	if jobPart.MatchString(r.job.Name) {
		r.remark("took the parts of heterogeneous jobs, such as 1+0 and 1+1, for %s that need not start together")
	}
	if r.column("gpus").Present() {
		return
	}
	gpus, gpuType := r.slurmGPUs()
	r.setGPUs(gpus)
	if r.job.Duration > 0 {
		r.job.MeasuredOn = cmp.Or(r.job.MeasuredOn, gpuType)
	}
	if gpus == 0 && asksForGPUs.MatchString(r.Cell(r.column("command"))) {
		r.unusable = "SubmitLine asks for GPUs, and none are recorded; " + tresAdvice
	}
}

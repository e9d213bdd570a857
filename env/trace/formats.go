package trace

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/internal/table"
)

// A format declares one kind of table. Where it names a column, bars separate
// other names that the column may have, best first.
type format struct {
	name string
	// marks are the columns by which the format is known.
	marks []string
	// header is for a format whose files have none. It is known by the number of
	// cells in a row, by numbers in the columns that marks names, and by a
	// command's option in "steps flag".
	header []string
	// columns says where each of Roost's fields is, and whatever else skip and
	// finish ask for. "start" and "end" stand in for a missing duration.
	columns map[string]string
	// standIns are, for a field, the roles whose cells count in turn where its own is missing.
	standIns map[string][]string
	// unit is the seconds in one unit of time. Zero counts as 1. Units has
	// the roles that differ.
	unit  float64
	units map[string]float64
	// epoch says that times which are bare numbers count from 1970.
	epoch bool
	// forScheduler says that the file is no log: every row must be a job.
	forScheduler bool
	// selfContained says that finish finds a job's GPUs and work by itself, and countsGPUs that it finds the GPUs.
	selfContained, countsGPUs bool
	// shape is for a format that never quotes. It says what the column of a title holds.
	shape func(title string) table.Shape
	// reusesNames allows a job's name to come again.
	reusesNames bool
	// skip gives the reason, if any, why a row is not a job.
	skip func(*row) string
	// finish completes a job whose fields have been read.
	finish func(*row)
	// assumes is a note on every file, and advice is for one that lacks a column.
	assumes, advice string
	// ifNoJobs is advice for a file without a job, and ifNoGPUs for one in which no row has a GPU.
	ifNoJobs, ifNoGPUs string
}

// roost is Roost's own CSV, and the base of any table mapped with --columns.
var roost = format{
	name: "Roost",
	columns: func() map[string]string {
		columns := map[string]string{"end": "end"}
		for _, f := range fields {
			columns[f.name] = f.name
		}
		return columns
	}(),
	advice: "say where it is with --columns FIELD=COLUMN,…",
}

var formats = []*format{
	&slurm,
	{
		name:         "Gavel",
		header:       []string{"model", "command", "steps flag", "data flag", "steps", "submit", "gpus"},
		marks:        []string{"data flag", "steps"},
		columns:      map[string]string{"model": "model", "steps": "steps", "submit": "submit", "gpus": "gpus"},
		forScheduler: true,
	},
	{
		name:   "Gavel",
		header: []string{"model", "command", "folder", "steps flag", "data flag", "steps", "gpus", "weight", "slo", "submit"},
		marks:  []string{"data flag", "steps", "slo"},
		columns: map[string]string{
			"model": "model", "steps": "steps", "submit": "submit", "gpus": "gpus", "weight": "weight", "slo": "slo",
		},
		forScheduler: true,
		finish:       gavelSLO,
	},
	{
		name:          "Hydra",
		marks:         []string{"norm_job_submit_time", "job_name"},
		columns:       map[string]string{"job": "job_name", "submit": "norm_job_submit_time", "deadline": "ddl"},
		selfContained: true,
		forScheduler:  true,
		finish:        hydraRunTimes,
	},
	{
		name:  "Philly",
		marks: []string{"timestamp", "duration", "num_gpus"},
		// Its "cluster" is the virtual cluster of one team.
		columns: map[string]string{"submit": "timestamp", "duration": "duration", "gpus": "num_gpus", "account": "cluster", "user": "user"},
	},
	{
		name:  "Alibaba",
		marks: []string{"num_gpu", "gpu_milli"},
		columns: map[string]string{
			"job": "name", "submit": "creation_time", "start": "scheduled_time", "end": "deletion_time",
			"gpus": "num_gpu", "gpu_types": "gpu_spec", "milli": "gpu_milli", "phase": "pod_phase", "outcome": "pod_phase",
		},
		finish: alibabaPod,
		advice: "take a pod list that has creation_time, scheduled_time and deletion_time",
	},
	{
		name:    "Muri",
		marks:   []string{"num_gpu", "submit_time", "resource_time_0"},
		columns: tiresiasColumns(),
		unit:    0.001,
		assumes: "Muri's times are taken as milliseconds",
	},
	{
		name:    "Chronus",
		marks:   []string{"num_gpu", "expect_time_list"},
		columns: tiresiasColumns("expected", "expect_time_list", "best effort", "best_effort"),
		unit:    60,
		finish:  chronusDeadline,
		assumes: "Chronus's times are taken as minutes, and a job's first expected time as its deadline",
	},
	{
		name:    "ElasticFlow",
		marks:   []string{"num_gpu", "submit_time", "ddl"},
		columns: tiresiasColumns("deadline", "ddl", "best effort", "best_effort"),
		finish: func(r *row) {
			if r.Bool(r.column("best effort")) {
				r.job.Deadline = 0
			}
		},
	},
}

// tiresiasColumns returns the columns that several simulators inherit from
// that of Tiresias, and the given pairs of role and column.
func tiresiasColumns(more ...string) map[string]string {
	columns := map[string]string{
		"job": "job_id", "submit": "submit_time", "model": "model_name", "gpus": "num_gpu", "duration": "duration",
		"user": "user",
	}
	for pair := range slices.Chunk(more, 2) {
		columns[pair[0]] = pair[1]
	}
	return columns
}

// gavelSLO sets a deadline at SLO times the job's run time after its submission.
// Gavel's generator states run times on a V100.
func gavelSLO(r *row) {
	job, slo := r.job, r.Number(r.column("slo"))
	if job.Weight == 1 {
		job.Weight = 0
	}
	if slo < 0 || r.Missing(r.column("slo")) || job.GPUs < 1 {
		return
	}
	if r.options.Profile == nil {
		r.options.Profile = profile.Builtin()
	}
	speeds := r.options.Profile
	speed := speeds.Speed(job.Model, "v100", job.GPUs, false)
	if speed == 0 {
		for _, gpuType := range speeds.Types() {
			speed = max(speed, speeds.Speed(job.Model, gpuType, job.GPUs, false))
		}
	}
	if speed == 0 {
		r.Fail(r.column("slo"), errors.New("it is a multiple of the run time, and the profile has no speed for this job"))
		return
	}
	job.Deadline = cmp.Or(job.Submit+slo*job.Steps/speed, zeroDeadline)
	r.remark("took the SLO of %s as a multiple of the profile's run time on a V100, or else on its fastest type")
}

// hydraRunTimes reads every column without another role as a GPU type. Pandas
// leaves a column of row numbers as well.
func hydraRunTimes(r *row) {
	r.job.GPUs, r.job.RunTimes = 1, map[string]float64{}
	for _, c := range r.unused {
		gpuType := strings.ToLower(r.table.Name(c))
		if strings.HasPrefix(gpuType, "unnamed") || gpuType == "index" || r.Missing(c) || r.Endless(c) {
			continue
		}
		r.job.RunTimes[gpuType] = r.Duration(c)
	}
}

func alibabaPod(r *row) {
	if milli := r.Number(r.column("milli")); r.job.GPUs == 1 && milli != 1000 {
		r.job.Fraction = milli / 1000
	}
	if r.job.GPUs > 1 {
		r.job.PodGPUs = r.job.GPUs // a pod cannot span nodes
	}
	r.running = strings.EqualFold(r.Cell(r.column("phase")), "Running")
}

func chronusDeadline(r *row) {
	expected := r.column("expected")
	if r.Bool(r.column("best effort")) || r.Missing(expected) {
		return
	}
	first, _, _ := strings.Cut(r.Cell(expected), "-")
	r.job.Deadline = cmp.Or(r.job.Submit+r.NumberIn(expected, first)*expected.Unit, zeroDeadline)
}

// fits reports whether cells are the format's header or, if it has none, a row.
func (f *format) fits(cells []string) bool {
	if f.header == nil {
		return !slices.ContainsFunc(f.marks, func(mark string) bool { return !hasColumn(cells, mark) })
	}
	if len(cells) < len(f.header) || strings.Join(cells[len(f.header):], "") != "" {
		return false
	}
	for _, mark := range f.marks {
		if !startsWithDigit(strings.TrimPrefix(cells[slices.Index(f.header, mark)], "-")) {
			return false
		}
	}
	return strings.Contains(cells[slices.Index(f.header, "steps flag")], "-")
}

func startsWithDigit(cell string) bool { return cell != "" && cell[0] >= '0' && cell[0] <= '9' }

func hasColumn(header []string, names string) bool {
	for name := range strings.SplitSeq(names, "|") {
		if key := table.Key(name); key != "" && slices.ContainsFunc(header, func(cell string) bool { return table.Key(cell) == key }) {
			return true
		}
	}
	return false
}

package trace

import (
	"regexp"
	"strings"
)

// swfLog is the Standard Workload Format of the Parallel Workloads Archive (Chapin et al., 1999).
var swfLog = lineLog{
	format: &swf,
	begins: regexp.MustCompile(`^(?:\s*;[^\r\n]*[\r\n])*\s*(?:-?[\d.]+[ \t]+){17}-?[\d.]+(?:\s|$)`),
	header: swfHeader,
	cells: func(line string, _ map[string]bool) []string {
		line, _, _ = strings.Cut(line, ";")
		cells := strings.Fields(line)
		if len(cells) == 0 {
			return nil
		}
		for i, cell := range cells {
			if cell == "-1" || strings.HasPrefix(cell, "-1.0") {
				cells[i] = "" // unknown
			}
		}
		return cells[:min(len(cells), len(swfHeader))] // some archives add fields of their own
	},
}

var swfHeader = []string{
	"job", "submit", "wait", "run_time", "processors", "cpu_time", "used_memory", "requested_processors", "requested_time",
	"requested_memory", "status", "user", "group", "executable", "queue", "partition", "preceding_job", "think_time",
}

var swf = format{
	name: "SWF",
	columns: map[string]string{
		"job": "job", "submit": "submit", "duration": "run_time", "gpus": "processors", "limit": "requested_time",
		"user": "user", "account": "group", "name": "executable", "wait": "wait", "asked": "requested_processors", "status": "status",
	},
	reusesNames: true,
	skip: func(r *row) string {
		if status := r.Cell(r.column("status")); status == "2" || status == "3" || status == "4" {
			return "stretches of a job that has its own row"
		}
		return ""
	},
	finish: func(r *row) {
		if r.Missing(r.column("gpus")) && !r.named["gpus"] {
			r.job.GPUs = r.Int(r.column("asked"))
		}
		if wait := r.column("wait"); !r.Missing(wait) && r.Duration(wait) >= 0 {
			r.job.Start = new(r.job.Submit + r.Duration(wait))
		}
		r.job.Outcome = map[string]string{"0": "failed", "1": "completed", "5": "cancelled"}[r.Cell(r.column("status"))]
	},
	assumes: "a processor counts as a GPU; --columns gpus=processors/N makes that N processors",
}

package trace

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// pbsLog is the accounting log of PBS Professional, OpenPBS and Torque. A job's E record says all about it.
var pbsLog = lineLog{
	format: &pbs,
	begins: regexp.MustCompile(`^\s*\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;[A-Za-z];`),
	header: pbsHeader,
	cells: func(line string, ignored map[string]bool) []string {
		record := strings.SplitN(line, ";", 4)
		if len(record) < 4 || record[1] != "E" {
			return nil
		}
		cells := make([]string, len(pbsHeader))
		cells[0] = record[2]
		for _, pair := range pbsPair.FindAllStringSubmatch(record[3], -1) {
			switch at := slices.Index(pbsHeader, pair[1]); {
			case at <= 0:
				ignored[pair[1]] = true
			case pair[2] != "_pbs_project_default" && (pair[1] != "start" || pair[2] != "0"):
				cells[at] = strings.Trim(pair[2], `"'`)
			}
		}
		return cells
	},
}

var (
	pbsHeader = []string{
		"id", "user", "group", "account", "project", "queue", "jobname", "ctime", "qtime", "start", "end", "Exit_status", "resources_used.walltime",
		"Resource_List.walltime", "Resource_List.ngpus", "Resource_List.gpus", "Resource_List.select", "Resource_List.nodes",
	}
	pbsPair = regexp.MustCompile(`([\w.-]+)=("[^"]*"|'[^']*'|\S*)`)
	// pbsChunk matches 2:ncpus=8:ngpus=4 and Torque's 2:ppn=8:gpus=4, in which 2 counts the nodes.
	pbsChunk = regexp.MustCompile(`^(?:(\d+):)?(?:.*:)?n?gpus=(\d+)`)
)

var pbs = format{
	name: "PBS",
	columns: map[string]string{
		"job": "id", "submit": "qtime", "start": "start", "end": "end", "duration": "resources_used.walltime", "gpus": "Resource_List.ngpus",
		"user": "user", "account": "account", "name": "jobname", "limit": "Resource_List.walltime", "exit": "Exit_status",
		"created": "ctime", "project": "project", "group": "group",
		"torque": "Resource_List.gpus", "select": "Resource_List.select", "chunks": "Resource_List.nodes",
	},
	standIns:    map[string][]string{"submit": {"created"}, "gpus": {"torque"}, "account": {"project", "group"}},
	epoch:       true,
	reusesNames: true,
	skip: func(r *row) string {
		if strings.Contains(r.Cell(r.column("job")), "[]") {
			return "an array whose jobs have their own rows"
		}
		return ""
	},
	finish: func(r *row) {
		if r.Missing(r.cellOf("gpus")) && !r.named["gpus"] {
			r.job.GPUs = pbsGPUs(cmp.Or(r.Cell(r.column("select")), r.Cell(r.column("chunks"))))
		}
		switch r.Cell(r.column("exit")) {
		case "":
		case "0":
			r.job.Outcome = "completed"
		case "-29", "-11": // killed at its time limit: by PBS, by Torque
			r.job.Outcome = "timeout"
		default:
			r.job.Outcome = "failed"
		}
	},
	ifNoJobs: "only the E records of jobs that have ended are read, and GPUs by the resource ngpus or gpus",
}

// pbsGPUs adds up the chunks of a request, which have plus signs between them.
func pbsGPUs(request string) (gpus int) {
	for chunk := range strings.SplitSeq(request, "+") {
		if parts := pbsChunk.FindStringSubmatch(chunk); parts != nil {
			nodes, _ := strconv.ParseUint(cmp.Or(parts[1], "1"), 10, 24) // one that is too large gives the largest
			each, _ := strconv.ParseUint(parts[2], 10, 24)
			gpus += int(nodes * each)
		}
	}
	return gpus
}

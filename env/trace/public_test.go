package trace

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/shareddata"
)

const sonarColumns = "JobID|JobIDRaw|User|Account|State|Start|End|AveCPU|AveDiskRead|AveDiskWrite|AveRSS|AveVMSize|" +
	"ElapsedRaw|ExitCode|Layout|MaxRSS|MaxVMSize|MinCPU|ReqCPUS|ReqMem|ReqNodes|Reservation|Submit|Suspended|" +
	"SystemCPU|TimelimitRaw|UserCPU|NodeList|Partition|AllocTRES|Priority|JobName"

// The totals were counted apart from this reader.
func TestPublicTracesGiveTheirTotals(t *testing.T) {
	for _, c := range []struct {
		file, columns, format string
		jobs, deadlines       int
		seconds               float64
		note                  string
	}{
		{"philly/philly.csv.gz", "", "Philly", 82247, 0, 1_080_390_950, "times count from"},
		{"alibaba/openb_pod_list_default.csv", "", "Alibaba", 6203, 0, 191_369_677, "skipped 1088 rows"},
		{"muri/trace1.csv", "", "Muri", 1494, 0, 374_174_936, "milliseconds"},
		{"muri/cluster_trace.csv", "", "Muri", 400, 0, 22_861_225, "milliseconds"},
		{"chronus/trace_job_Philly_MIX1.csv.gz", "", "Chronus", 30756, 21600, 481_546_140, "skipped 184 rows"},
		{"elasticflow/philly_103959.csv", "", "ElasticFlow", 876, 876, 49556598, ""},
		{"slurm/parsable-22.05.txt", "", "Slurm", 13, 0, 179, "4 shards for one GPU in 3 jobs"},
		{"slurm/sonar-no-header.txt", sonarColumns, "Slurm", 65, 0, 1941837, "18 jobs had not ended"},
		{"slurm/slurm_21_8_8.json", "", "Slurm", 1, 0, 86301, ""},
		{"slurm/slurm_23_11_5.json", "", "Slurm", 1, 0, 102_228_976, "1 job had not ended"},
		{"gavel/traces/ed69ec.trace", "", "Gavel", 951, 0, 0, ""},
		{"gavel/traces/medium_test.trace", "", "Gavel", 20, 0, 0, ""},
		{"gavel/traces/max_min_fairness.trace", "", "Gavel", 96, 0, 0, ""},
	} {
		t.Run(c.file, func(t *testing.T) {
			traces, err := Load(shareddata.Path(t, "data/"+c.file), Options{Columns: c.columns})
			if err != nil {
				t.Fatal(err)
			}
			got := traces[0]
			deadlines, seconds := totals(got.Jobs)
			if got.Format != c.format || len(got.Jobs) != c.jobs || deadlines != c.deadlines || math.Abs(seconds-c.seconds) > 0.01 {
				t.Errorf("got %s, %d jobs, %d deadlines, %.0f s; want %v", got.Format, len(got.Jobs), deadlines, seconds, c)
			}
			if notes := strings.Join(got.Notes, "\n"); !strings.Contains(notes, c.note) {
				t.Errorf("the notes lack %q:\n%s", c.note, notes)
			}
			checkRoundTrip(t, got.Jobs)
		})
	}
}

func TestPublicLogsGiveOwnersAndLimits(t *testing.T) {
	for _, c := range []struct{ file, columns, want string }{
		{"slurm/slurm_21_8_8.json", "", "user1 acct1_gpu submitit 86400 0 requeued 0"},
		{"slurm/slurm_23_11_5.json", "", "user3 mila sh 432000 0 running 0"},
		{"slurm/parsable-22.05.txt", "", "  held 300 1 completed 0"},
		{"slurm/sonar-no-header.txt", sonarColumns, "user1 acct1 job1 1.2096e+06 402606 running 0"},
	} {
		job := must(Load(shareddata.Path(t, "data/"+c.file), Options{Columns: c.columns}))[0].Jobs[0]
		if got := fmt.Sprintln(job.User, job.Account, job.Title, job.Limit, *job.Start, job.Outcome, job.Priority); got != c.want+"\n" {
			t.Errorf("%s: got %q, want %q", c.file, got, c.want)
		}
	}
}

func totals(jobs []env.Job) (deadlines int, seconds float64) {
	for _, job := range jobs {
		seconds += job.Duration
		if job.Deadline != 0 {
			deadlines++
		}
	}
	return deadlines, seconds
}

func checkRoundTrip(t *testing.T, jobs []env.Job) {
	t.Helper()
	var file bytes.Buffer
	if err := Write(&file, jobs); err != nil {
		t.Fatal(err)
	}
	back, err := Read(bytes.NewReader(file.Bytes()), "written", Options{})
	if err != nil || !reflect.DeepEqual(back.Jobs, jobs) {
		t.Errorf("the jobs do not read back the same (%v) from\n%.500s", err, file.String())
	}
}

func TestPublicFilesThatAreNoTraceSayWhy(t *testing.T) {
	for file, want := range map[string]string{
		"alibaba/openb_pod_list_multigpu50.csv": "has no times",
		"alibaba/openb_node_list_gpu_node.csv":  "list of nodes",
		"slurm/sonar-no-header.txt":             ":1: the table has no header; name its 32 columns with --columns",
		"gavel/simulation_throughputs.json.gz":  "not from sacct --json",
	} {
		if _, err := Load(shareddata.Path(t, "data/"+file), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func TestAlibabasNodeList(t *testing.T) {
	nodes, err := LoadCluster(shareddata.Path(t, "data/alibaba/openb_node_list_gpu_node.csv"))
	if want := (env.Node{Name: "openb-node-0000", Type: "p100", GPUs: 2}); err != nil || len(nodes) != 1213 || !reflect.DeepEqual(nodes[0], want) {
		t.Errorf("got %d nodes, %v", len(nodes), err)
	}
}

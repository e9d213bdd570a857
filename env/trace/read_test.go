package trace

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// convert returns a file as Roost's CSV and its notes, or else the error.
func convert(text string, o Options) (csv, message string) {
	t, err := Read(strings.NewReader(text), "f", o)
	var out strings.Builder
	if err == nil {
		err = Write(&out, t.Jobs)
	}
	if err != nil {
		return "", err.Error()
	}
	return out.String(), strings.Join(t.Notes, "\n")
}

var tenStepsASecond = must(profile.New(profile.Table{Speeds: []profile.Speed{{Model: "m", Type: "v100", GPUs: 1, Steps: 10}}}))

type conversion struct {
	name     string
	options  Options
	in, want string
	note     string
}

var conversions = []conversion{
	{name: "unsorted rows keep ties in order, and numeric times stay", in: `
Duration (min);GPUs;Submit;Job;Deadline
1,5;1;1700000009;c;
2;2;1700000001;b;1700000500
1;1;1700000001;a;none`, want: `
job,submit,gpus,duration,deadline
b,1700000001,2,120,1700000500
a,1700000001,1,60,
c,1700000009,1,90,`},
	{name: "dates count from the first", note: "2024-01-31 09:00:00", in: `
job,submit,gpus,duration,deadline
a,2024-01-31 09:00:00.1,1,1:00:00,2024-01-31 09:00:00.1
b,2024-01-31T10:00:00.3+01:00,1,5,2024-02-01`, want: `
job,submit,gpus,duration,deadline
a,0,1,3600,0
b,0.2,1,5,53999.9`},
	{name: "a misspelt column is named", note: `ignored the columns "dealine"`,
		in: "submit,gpus,duration,dealine\n0,1,5,9", want: "job,submit,gpus,duration,deadline\n0,0,1,5,"},
	{name: "a length in place of a deadline", note: "deadline lies before the submission for 1 job",
		in: "submit,gpus,duration,deadline\n100,1,5,9\n100,1,5,109", want: "job,submit,gpus,duration,deadline\n0,100,1,5,9\n1,100,1,5,109"},
	{name: "restarts", in: "submit,gpus,duration,restart\n0,1,5,0\n0,1,5,2 min\n0,1,5,Never\n0,1,5,",
		want: "job,submit,gpus,duration,restart,deadline\n0,0,1,5,0,\n1,0,1,5,120,\n2,0,1,5,never,\n3,0,1,5,,"},
	{name: "a weight of 0", note: "weight of 0 counts as 1 for 1 job",
		in: "submit,gpus,duration,weight\n0,1,5,0\n0,1,5,", want: "job,submit,gpus,duration,deadline\n0,0,1,5,\n1,0,1,5,"},
	{name: "a run time from an unknown type", options: Options{Profile: tenStepsASecond}, note: "know the GPU type that ran 1 job",
		in:   "submit,gpus,duration,measured_on\n0,1,5,b200\n0,1,5,V100",
		want: "job,submit,gpus,duration,measured_on,deadline\n0,0,1,5,b200,\n1,0,1,5,V100,"},
	{name: "a mapped log", options: Options{Columns: "job=Run,submit=Queued,gpus=Cards,start=From,end=To"}, note: "skipped 1 row, the first on line 3: never started", in: `
Run,Queued,Cards,From,To
a,0,2,5,65
b,1,1,,
a,2,1,5,6
c,3,0,5,6`, want: `
job,submit,gpus,duration,start,deadline
a,0,2,60,5,
a#2,2,1,1,5,`},
	{name: "a choice between steps and duration", options: Options{Columns: "duration=took:min"},
		in: "submit,gpus,steps,took\n0,1,900,2", want: "job,submit,gpus,duration,deadline\n0,0,1,120,"},
	{name: "no header, by name", options: Options{Columns: "job,,submit,gpus,duration"},
		in: "My jobs\na,x,0,1,5", want: "job,submit,gpus,duration,deadline\na,0,1,5,"},
	{name: "no header, by number", options: Options{Columns: "submit=2,gpus=3,duration=4:h"},
		in: "x,0,1,1:30,y", want: "job,submit,gpus,duration,deadline\n0,0,1,5400,"},
	{name: "Gavel, 7 fields", in: "Title\t\t\t\t\t\t\nm\trun \"a, b\"; c\t-n\t1\t1 000\t7.000000\t2", want: "job,submit,model,gpus,steps,deadline\n0,7,m,2,1000,"},
	{name: "Gavel, 10 fields", options: Options{Profile: tenStepsASecond}, note: "SLO of 1 job",
		in:   "m\trun\tdir\t-n\t1\t100\t1\t5\t2.0\t7\nm\trun\tdir\t-n\t1\t100\t1\t1\t-1.000000\t3",
		want: "job,submit,model,gpus,steps,deadline,weight\n1,3,m,1,100,,\n0,7,m,1,100,27,5"},
	{name: "Hydra", in: `
,job_name,norm_job_submit_time,ddl,A100,GTX2080Ti
0,a,0,inf,10,25.5
1,b,0,40,20,inf`, want: `
job,submit,gpus,run_times,deadline
a,0,1,a100=10|gtx2080ti=25.5,
b,0,1,a100=20,40`},
	{name: "Alibaba", in: `
name,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time
a,1,460,T4|V100M16,0,100,10
b,2,1000,,5,50,5`, want: `
job,submit,gpus,duration,start,deadline,gpu_types,pod_gpus,fraction
a,0,1,90,10,,T4|V100M16,,0.46
b,5,2,45,5,,,2,`},
	{name: "Chronus", in: `
job_id,num_gpu,submit_time,model_name,duration,expect_time_list,best_effort
0,1,10,m,2,3-4-5,0
1,1,11,m,2,11,1`, want: `
job,submit,model,gpus,duration,deadline
0,600,m,1,120,780
1,660,m,1,120,`},
	{name: "sacct", options: Options{ShardsPerGPU: 8}, note: "the same ID and submission", in: `
JobID|JobName|Submit|Elapsed|AllocTRES|Comment|
1|"a|b|2024-01-01T00:00:00|1-00:00:01|gres/gpu:a100=2,gres/gpu=2,gres/gpumem=9G|model=bert|
1.0|step|2024-01-01T00:00:00|00:00:01|gres/gpu=2||
2_1|x|2024-01-01T00:00:05|00:00:09|gres/gpu:a100=1,gres/gpu:t4=2||
2_1|x|2024-01-01T00:00:05|00:00:10|gres/gpu:a100=1,gres/gpu:t4=2||
2_1|x|2024-01-01T00:00:20|00:00:10|gres/shard=2||
3|x|2024-01-01T00:00:30|00:00:10|gpu:k80:4||
4|x|2024-01-01T00:00:30|00:00:10|cpu=4,gres/gpuutil=0||`, want: `
job,submit,model,gpus,duration,measured_on,name,deadline,fraction
1,0,bert,2,86401,a100,"""a|b",,
2_1,5,,3,10,,x,,
2_1#2,20,,1,10,,x,,0.25
3,30,,4,10,k80,x,,`},
	{name: "sacct --json, two dumps", note: "line 3: never started", in: `
{"jobs": [{"job_id": 7, "time": {"submission": {"set": true, "number": 1700000000}, "start": 1700000001, "end": 1700000061, "elapsed": 60},
           "tres": {"allocated": [{"type": "gres", "name": "gpu:h100", "count": 2}, {"type": "gres", "name": "gpu", "count": 2}]}}]}
{"meta": {}, "jobs": [{"job_id": 8, "state": {"current": ["PENDING"]}, "time": {"submission": 1700000005, "start": 0}}]}`,
		want: "job,submit,gpus,duration,measured_on,start,deadline\n7,0,2,60,h100,1,"},
}

func TestConversions(t *testing.T) {
	for _, c := range slices.Concat(conversions, optionalConversions, logConversions) {
		got, notes := convert(strings.TrimSpace(c.in), c.options)
		if got != strings.TrimSpace(c.want)+"\n" || !strings.Contains(notes, c.note) {
			t.Errorf("%s: got\n%s%s\nwant\n%s\n%s", c.name, got, notes, c.want, c.note)
		}
	}
}

func TestFaultsNameThePlaceAndTheCause(t *testing.T) {
	const header = "job,submit,gpus,duration,deadline,min_gpus,fraction\na,0,1,5,,,\n"
	for _, c := range [][3]string{
		{header + "b,0,1,NaN,,,", "", `f:3: duration: "NaN" is not a number`},
		{header + "b,0,-1,5,,,", "", "f:3: gpus: -1 is not between"},
		{header + "b,0,0,5,,,", "", "f:3: gpus: 0 is not between"},
		{header + "b,0,,5,,,", "", "f:3: gpus: the cell is empty"},
		{header + "b,0,1,3,600,,,", "", "f:3: the row has 8 cells for 7 columns"},
		{header, "gpus=gpus*cards/100", `is not in the header "job, submit, gpus, duration, deadline, min_gpus, fraction": "cards"`},
		{"t,n,d\n0,1,x\n0,1,y\n0,1,5", "submit=t,gpus=n,duration=d", `f:2: d: "x" is not a number or a duration such as 1:30:00 or 90 min; 2 of the 3 rows`},
		{"t,n,d\n0,1,5\n0,1,5\n0,1,1:30", "submit=t,gpus=n,duration=d", `f:4: d: "1:30" may start with hours`},
		{"JobID|Submit|ElapsedRaw|AllocTRES\n1|1700000000|5|cpu=8", "", "AccountingStorageTRES=gres/gpu"},
		{"JobID|Submit|ElapsedRaw|AllocTRES|JobName\n1|1700000000|5|gres/gpu=1|a\nJobID|Submit|AllocTRES\n2|1700000000|gres/gpu=1", "", "f:3: a second header"},
		{`{"jobs": [{"job_id": 1, "comment": "", "job_state": "PENDING"}]}`, "", "squeue or scontrol, which list only the jobs of this moment; dump Slurm's jobs with `sacct -a"},
		{"apiVersion: v1\nitems: []", "", "kubectl get pods -A -o json"},
		{`{"items": [{"kind": "Node", "spec": {}}]}`, "", "f:1: this item is not a pod"},
		{header + "b,0,1.5,5,,,", "", `f:3: gpus: "1.5" is not a whole number`},
		{header + "b,0,1,,,,", "", "f:3: steps or duration: the job has no work"},
		{header + "b,,1,5,,,", "", "f:3: submit: the job has no time"},
		{header + "b,0,1,5,soon,,", "", `f:3: deadline: "soon" is neither a number nor a date`},
		{header + "b,2024-01-01,1,5,,,", "", "f:3: submit: at \"2024-01-01\" the file mixes dates"},
		{header + "a,0,1,5,,,", "", `f:3: job: the name "a" is repeated from line 2`},
		{header + "b,0,1,5,,2,", "", "f:3: min_gpus: the minimum of 2 is above"},
		{header + "b,0,2,5,,,0.5", "", "f:3: fraction: a fraction is of one GPU"},
		{header, "gpus=cards", "f:1: --columns gpus=cards names a column that is not in the header"},
		{header, "cards=gpus", "is not FIELD=COLUMN; the fields are"},
		{header, "a,b", "rows of 2 cells"},
		{"timestamp,duration,num_gpus\n45352.5,60,1", "", "f:2: 45352.5 may be seconds or a spreadsheet's serial date; give --columns submit=timestamp:d"},
		{"job,submit,gpus,duration\n", "", "f: the trace has no jobs"},
		{"job,submit,gpus\na,0,1", "", "no column gives a job's work"},
		{"job,submit,gpus,gpus,steps\n", "", `the column "gpus" twice`},
		{"run,queued,gpus\na,0,1", "", "f:1: no known format: the header \"run, queued, gpus\" has no column for submit"},
		{"JobID|JobName|Partition|State\n1|a|gpu|FAILED", "", "sacct -a -X -D -P"},
		{"JobID|AllocTRES|Elapsed\n1|gres/gpu=1|00:00:01", "", "has no times"},
		{"JobID   State\n-----   -----\n1       FAILED", "", "sacct needs -P"},
		{"m\trun\t-n\t1\tmany\t0\t1\nm\trun\t-n\t1\t9\t0\t1", "", `f:1: steps: "many"`},
		{"{\"jobs\": [\n{\"job_id\": 1,", "", "f:2: the JSON is cut short"},
		{"{\"jobs\": [{\"job_id\": 1, \"time\": {\"submission\": 1}},\n{\n}]}", "", "f:2: the job lacks job_id"},
		{"{\"jobs\": [\n{\"time\": 1}]}", "", "f:2: a job from sacct --json cannot have a JSON number at .Time"},
	} {
		if _, got := convert(c[0], Options{Columns: c[1]}); !strings.Contains(got, c[2]) {
			t.Errorf("%q gives %q, want %q", c[0], got, c[2])
		}
	}
}

func TestTheFirstFormatStillReads(t *testing.T) {
	got := must(Load("testdata/v1.csv", Options{}))[0]
	want := []env.Job{
		{
			Name: "gang", Model: "bert", GPUs: 4, Steps: 1000, Deadline: 5555, Weight: 2, Memory: 8000,
			Types: []string{"a100", "h100"}, Nodes: []string{"n0", "n1"}, PodGPUs: 2, Exclusive: true,
			MinGPUs: 2, MaxGPUs: 8, Mixed: true, Gradients: 440, Sync: env.ParameterServer,
		},
		{Name: "=part", Submit: 0.1, GPUs: 1, Duration: 60.5, MeasuredOn: "v100", Deadline: zeroDeadline, Fraction: 0.25},
		{
			Name: "trial, 1", Submit: 7, GPUs: 1, RunTimes: map[string]float64{"a100": 60, "v100": 90.25},
			Sliced: true, PeakMemory: 512, Search: "sweep", Accuracy: []float64{0.5, 0.75}, Target: 0.9,
		},
	}
	if !reflect.DeepEqual(got.Jobs, want) || got.Name != "v1" || got.Where("=part") != "testdata/v1.csv:3" {
		t.Errorf("got %+v", got)
	}
	var written bytes.Buffer
	if err := Write(&written, want); err != nil || !bytes.Equal(written.Bytes(), must(os.ReadFile("testdata/v1.csv"))) {
		t.Errorf("wrote %s, %v", written.String(), err)
	}
}

func TestEveryFieldOfAJobHasAReader(t *testing.T) {
	known := []any{"", env.Sync(""), new(env.Restart), new(0.0), 0, false, 0.0, []string(nil), []int(nil), []float64(nil), map[string]float64(nil)}
	for _, f := range fields {
		if kind := f.of(&env.Job{}).Type(); !slices.ContainsFunc(known, func(k any) bool { return reflect.TypeOf(k) == kind }) {
			t.Errorf("field.read and field.cell need a case for %s, a %s", f.name, kind)
		}
	}
}

func TestRowsInAnyOrderAreSortedStablyAndNumbersAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var jobs []env.Job
		for i, submit := range rapid.SliceOfN(rapid.IntRange(-3, 3), 1, 30).Draw(t, "submits") {
			jobs = append(jobs, env.Job{Name: fmt.Sprint("-", i), Submit: float64(submit) / 3, GPUs: 1, Duration: rapid.Float64Range(1e-9, 1e12).Draw(t, "duration")})
		}
		var file bytes.Buffer
		if err := Write(&file, jobs); err != nil {
			t.Fatal(err)
		}
		slices.SortStableFunc(jobs, func(a, b env.Job) int { return int(6 * (a.Submit - b.Submit)) })
		if got := must(Read(&file, "f", Options{})).Jobs; !reflect.DeepEqual(got, jobs) {
			t.Fatalf("got %v, want %v", got, jobs)
		}
	})
}

func TestAJobWithHugeNamesReadsBack(t *testing.T) {
	huge := strings.Repeat(`"é`, 1<<20)
	jobs := []env.Job{{Name: huge + "a", Model: huge, GPUs: 1, Duration: 5}, {Name: huge + "b", Model: huge, GPUs: 2, Duration: 5}}
	var file bytes.Buffer
	if err := Write(&file, jobs); err != nil {
		t.Fatal(err)
	}
	if got := must(Read(&file, "f", Options{})).Jobs; len(got) != 2 || got[0].Model != got[1].Model || got[1].GPUs != 2 {
		t.Errorf("got %.300v", got)
	}
	jobs[0].Nodes = []string{huge}
	if err := Write(&file, jobs); err == nil || !strings.Contains(err.Error(), "limit of 1 MB") {
		t.Errorf("got %.300v", err)
	}
}

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAFolderIsOneEpisodeAFile(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b.csv", "a.1.CSV.gz", ".DS_Store", "README.md"} {
		save(t, filepath.Join(dir, name), "submit,gpus,duration\n0,1,1")
	}
	if got := must(Load(dir, Options{})); len(got) != 2 || got[0].Name != "a.1" || got[1].Name != "b" {
		t.Errorf("got %+v", got)
	}
	save(t, filepath.Join(dir, "b.tsv"), "")
	if _, err := Load(dir, Options{}); err == nil || !strings.Contains(err.Error(), `both be the episode "b"`) {
		t.Errorf("got %v", err)
	}
}

// Whatever is accepted must be valid, in order, and the same once written.
func FuzzRead(f *testing.F) {
	for _, c := range slices.Concat(conversions, optionalConversions, logConversions) {
		f.Add(c.in, c.options.Columns)
	}
	f.Add(string(must(os.ReadFile("testdata/v1.csv"))), "")
	f.Fuzz(func(t *testing.T, text, columns string) {
		got, err := Read(strings.NewReader(text), "f", Options{Columns: columns, Profile: tenStepsASecond})
		if err != nil {
			return
		}
		for i, job := range got.Jobs {
			if err := job.Validate(); err != nil || i > 0 && job.Submit < got.Jobs[i-1].Submit {
				t.Fatalf("accepted %+v: %v", job, err)
			}
		}
		if Write(&bytes.Buffer{}, got.Jobs) == nil {
			checkRoundTrip(t, got.Jobs)
		}
	})
}

// Time and bytes for each job should be about the same at every size.
func BenchmarkRead(b *testing.B) {
	for _, n := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			file := []byte("job,submit,model,gpus,steps,deadline\n")
			for i := range n {
				file = fmt.Appendf(file, "j%d,%d,LM (batch size 20),1,143466,\n", i, i*7919%n)
			}
			b.ReportAllocs()
			for b.Loop() {
				must(Read(bytes.NewReader(file), "f", Options{}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/job")
		})
	}
}

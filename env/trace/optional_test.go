package trace

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/env"
)

func TestTheSecondFormatStillReads(t *testing.T) {
	got := must(Load("testdata/v2.csv", Options{}))[0]
	want := []env.Job{
		{
			Name: "a", GPUs: 2, Duration: 60, User: "u1", Account: "vision", Title: "=sweep, 1", Limit: 3600, Start: new(0.0),
			Outcome: "completed", Restart: new(env.Restart(0)), Priority: 100, Resources: map[string]float64{"cpu": 8, "memory": 64.5},
		},
		{
			Name: "b", Submit: 5, Model: "bert", GPUs: 1, Steps: 1000, WorkUnknown: true, User: "u2", Limit: 600, Start: new(70.5),
			Outcome: "timeout", Restart: new(env.Restart(math.Inf(1))), Priority: -1,
		},
	}
	if !reflect.DeepEqual(got.Jobs, want) || got.Notes != nil {
		t.Errorf("got %+v", got)
	}
	var written bytes.Buffer
	if err := Write(&written, want); err != nil || !bytes.Equal(written.Bytes(), must(os.ReadFile("testdata/v2.csv"))) {
		t.Errorf("wrote %s, %v", written.String(), err)
	}
}

var optionalConversions = []conversion{
	{name: "sacct's limits, and not its priority", note: "no time limit is given for 3 jobs\n", in: `
JobID|UID|User|Account|Submit|Start|ElapsedRaw|Timelimit|State|Priority|AllocTRES|JobName
1|7|u1|lab|2024-01-01T00:00:10|2024-01-01T00:00:10|60|1-02:00:00|CANCELLED by 7|9000|gres/gpu=1|fit
2|8|u2|lab|2024-01-01T00:00:20|2024-01-01T00:01:00|60|30:00|TIMEOUT|1|gres/gpu=1|fit
3|8|u2||2024-01-01T00:00:20|2024-01-01T00:01:00|60|UNLIMITED|FAILED|1|gres/gpu=1|
4|8|u2||2024-01-01T00:00:20|2024-01-01T00:01:00|60|Partition_Limit|FAILED|1|gres/gpu=1|
5|8|u2||2024-01-01T00:00:20|2024-01-01T00:01:00|60||FAILED|1|gres/gpu=1|`, want: `
job,submit,gpus,duration,user,account,name,limit,start,outcome,deadline
1,0,1,60,u1,lab,fit,93600,0,cancelled,
2,10,1,60,u2,lab,fit,1800,50,timeout,
3,10,1,60,u2,,,,50,failed,
4,10,1,60,u2,,,,50,failed,
5,10,1,60,u2,,,,50,failed,`},
	{name: "two dumps of sacct -D that overlap", note: "skipped 2 rows, the first on line 5: the same ID", in: `
JobID|Submit|Start|ElapsedRaw|TimelimitRaw|State|AllocTRES
1|1700000000|1700000005|100|60|REQUEUED|gres/gpu=1
1|1700000105|None|0|60|REQUEUED|
1|1700000110|1700000300|50|60|RUNNING|gres/gpu=1
1|1700000000|1700000005|100|60|REQUEUED|gres/gpu=1
1|1700000110|1700000300|900|90|COMPLETED|gres/gpu=1`, want: `
job,submit,gpus,duration,limit,start,outcome,deadline
1,0,1,100,3600,5,requeued,
1#2,110,1,900,5400,300,completed,`},
	{name: "limits in sacct --json", note: "no time limit is given for 3 jobs", in: `{"jobs": [` +
		jsonJob(1, `90`) + "," + jsonJob(2, `{"set": true, "infinite": false, "number": 2}`) + "," + jsonJob(3, `4294967295`) + "," +
		jsonJob(4, `{"set": false, "infinite": true, "number": 0}`) + "," + jsonJob(5, `null`) + "]}", want: `
job,submit,gpus,duration,user,account,name,limit,start,outcome,deadline
1,0,1,60,u,lab,fit,5400,0,completed,
2,0,1,60,u,lab,fit,120,0,completed,
3,0,1,60,u,lab,fit,,0,completed,
4,0,1,60,u,lab,fit,,0,completed,
5,0,1,60,u,lab,fit,,0,completed,`},
	{name: "Philly's teams", note: "no user is named for 1 job",
		in: "timestamp,duration,num_gpus,cluster\n2017-10-09 07:01:55,66,1,ab12", want: "job,submit,gpus,duration,account,deadline\n0,0,1,66,ab12,"},
	{name: "Alibaba's phases", in: "name,num_gpu,gpu_milli,pod_phase,creation_time,deletion_time,scheduled_time\na,1,1000,Succeeded,0,9,0",
		want: "job,submit,gpus,duration,start,outcome,deadline\na,0,1,9,0,completed,"},
	{name: "Muri's priority is not read", in: "job_id,user,num_gpu,submit_time,duration,resource_time_0,priority\n0,u,1,0,5000,1,3",
		want: "job,submit,gpus,duration,user,deadline\n0,0,1,5,u,"},
	{name: "mapped", options: Options{Columns: "user=Who,account=Team,limit=Wall:h,priority=Class,resources=Needs"},
		in:   "submit,gpus,duration,Who,Team,Wall,Class,Needs\n0,1,5,u,t,1.5,7,cpu=8",
		want: "# Roost trace 2\njob,submit,gpus,duration,user,account,limit,deadline,priority,resources\n0,0,1,5,u,t,5400,,7,cpu=8"},
	{name: "a priority that nobody vouches for", note: "ignored the priorities",
		in: "submit,gpus,duration,priority,resources\n0,1,5,3,cpu=8", want: "job,submit,gpus,duration,deadline,resources\n0,0,1,5,,cpu=8"},
	{name: "a column that another field has", options: Options{Columns: "job=name,submit=start,deadline=limit"},
		in: "name,start,end,gpus,limit\na,10,70,1,500", want: "job,submit,gpus,duration,deadline\na,10,1,60,500"},
	{name: "a column twice", in: "submit,gpus,duration,name,name\n0,1,5,a,b", want: "job,submit,gpus,duration,deadline\n0,0,1,5,"},
	{name: "a name still settles the dates", in: "name,submit,gpus,duration\n13/01/2024,01/02/2024,1,5\nb,02/02/2024,1,5",
		want: "job,submit,gpus,duration,name,deadline\n0,0,1,5,13/01/2024,\n1,86400,1,5,b,"},
	{name: "a dated start does not move submissions", in: "submit,gpus,duration,start\n1700000000,1,5,2023-11-14 22:13:30",
		want: "job,submit,gpus,duration,start,deadline\n0,1700000000,1,5,1700000010,"},
	{name: "starts that cannot be", note: `dropped the start of 3 jobs, the first at f:2: start: "9" is before the submission`,
		in:   "submit,gpus,duration,start\n10,1,5,9\n10,1,5,1700000000\n10,1,5,2024-01-01\n10,1,5,10",
		want: "job,submit,gpus,duration,start,deadline\n0,10,1,5,,\n1,10,1,5,,\n2,10,1,5,,\n3,10,1,5,10,"},
	{name: "limits that say nothing", note: "no time limit is given for 2 jobs\na time limit under 30 s or over 90 days counts as none for 2 jobs, the first at f:4",
		in:   "submit,gpus,duration,limit\n0,1,5,0\n0,1,5,-1\n0,1,5,1\n0,1,5,365 days",
		want: "job,submit,gpus,duration,limit,deadline\n0,0,1,5,,\n1,0,1,5,,\n2,0,1,5,1,\n3,0,1,5,31536000,"},
	{name: "one job far past its limit", note: "far past the time limit for 1 job, the first at f:3",
		in: "submit,gpus,duration,limit\n0,1,400,60\n0,1,9000,60", want: "job,submit,gpus,duration,limit,deadline\n0,0,1,400,60,\n1,0,1,9000,60,"},
}

func jsonJob(id int, limit string) string {
	return fmt.Sprintf(`{"job_id": %d, "user": "u", "account": "lab", "name": "fit", "priority": 5, "state": {"current": "COMPLETED"},
		"time": {"submission": 1700000000, "start": 1700000000, "end": 1700000060, "elapsed": 60, "limit": %s},
		"tres": {"allocated": [{"type": "gres", "name": "gpu", "count": 1}]}}`, id, limit)
}

func TestLimitsInMinutesAreNotTakenForSeconds(t *testing.T) {
	file := "submit,gpus,duration,limit\n" + strings.Repeat("0,1,3000,60\n", 10) + strings.Repeat("0,1,5,60\n", 9)
	if got, notes := convert(file, Options{}); strings.Contains(got, "limit") || !strings.HasPrefix(notes, "dropped all time limits, since 10 of 19") {
		t.Errorf("got\n%s%s", got, notes)
	}
	if got, notes := convert(file, Options{Columns: "limit=limit:min"}); !strings.Contains(got, "3000,3600") || strings.Contains(notes, "limit") {
		t.Errorf("with the advice, got\n%s%s", got, notes)
	}
}

func TestVouchedColumnsMustRead(t *testing.T) {
	for _, c := range [][3]string{
		{"# Roost trace 2,,,\nsubmit,gpus,duration,priority\n0,1,5,high", "", `f:3: priority: "high" is not a number`},
		{"# Roost trace 2\nsubmit,gpus,duration,resources\n0,1,5,8 cores", "", "is not one NAME=AMOUNT"},
		{"# Roost trace 3\nsubmit,gpus,duration\n0,1,5", "", "the trace has version 3"},
		{"submit,gpus,duration,wall\n0,1,5,long", "limit=wall", `f:2: wall: "long" is not a number`},
		{"0,1,5,-4", "submit=1,gpus=2,duration=3,restart=4", "f:1: restart: -4 is not between"},
	} {
		if _, got := convert(c[0], Options{Columns: c[1]}); !strings.Contains(got, c[2]) {
			t.Errorf("%q gives %q, want %q", c[0], got, c[2])
		}
	}
}

// Version 1 ignored these columns, so its tables must give the same jobs whatever they hold.
func TestOptionalColumnsChangeNothingElse(t *testing.T) {
	cells := rapid.SampledFrom([]string{
		"", "high", "2 days", "-3", "7", "1e300", `"1,234"`, "1:30", "01/02/2024", "2024-01-01", "cpu=-1", "cpu=8", "a=b", "100%s", "yes",
	})
	rapid.Check(t, func(t *rapid.T) {
		plain, wide := "job,submit,gpus,duration", "job,submit,gpus,duration,"+strings.Join(optionalFields, ",")
		for _, row := range rapid.SampledFrom([][]string{{"a,5,1,60", "b,2,2,9"}, {"a,2024-01-01,1,60", "b,2023-12-31,2,9"}}).Draw(t, "rows") {
			plain, wide = plain+"\n"+row, wide+"\n"+row
			for _, name := range optionalFields {
				wide += "," + cells.Draw(t, name)
			}
		}
		got, err := Read(strings.NewReader(wide), "f", Options{})
		if err != nil {
			t.Fatal(err)
		}
		for i, job := range got.Jobs {
			want := must(Read(strings.NewReader(plain), "f", Options{})).Jobs[i]
			for _, f := range fields {
				if (!f.optional || f.name == "priority") && !reflect.DeepEqual(f.of(&job).Interface(), f.of(&want).Interface()) {
					t.Fatalf("%s differs: got %+v, want %+v", f.name, job, want)
				}
			}
		}
	})
}

func TestEpisodesKeepLimitsTrueAndDropStarts(t *testing.T) {
	file := "submit,gpus,duration,limit,start,user,account\n0,1,1,86400,0,u1,lab\n1,1,50,60,1,u1,lab\n2,1,4000,8000,9,u2,lab\n3,1,4000,1e9,9,,"
	traces := []Trace{must(Read(strings.NewReader(file), "f", Options{}))}
	cluster := clusterOf("v100=1x1", nil)
	episodes := must(Cut(traces, cluster, Recipe{Train: 1, Shortest: 100, Longest: 1000}, 1))
	for i, want := range []float64{86400, 100, 2000, 1e9} {
		if job := episodes.Train[0].Jobs[i]; job.Limit != want || job.Start != nil || job.User != traces[0].Jobs[i].User {
			t.Errorf("got %+v, want a limit of %v and no start", job, want)
		}
	}
	if s := Describe(traces, cluster); s.Users != 2 || s.Accounts != 1 || s.Limits != 3 || s.Starts != 4 {
		t.Errorf("the source has %+v", s)
	}
}

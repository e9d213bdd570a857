package trace

// Logs as sites really have them, each with the right jobs.
var logConversions = []conversion{
	{name: "named times beat a duration", options: Options{Columns: "start=began,end=ended"}, note: `ignored the columns "duration"`,
		in: "submit,gpus,began,ended,duration\n0,1,50,80,80\n5,1,,90,85", want: "job,submit,gpus,duration,start,deadline\n0,0,1,30,50,"},
	{name: "a named start leaves the duration", options: Options{Columns: "start=began"},
		in: "submit,gpus,began,end,duration\n0,1,50,80,20", want: "job,submit,gpus,duration,start,deadline\n0,0,1,20,50,"},
	{name: "a named column has no second meaning", options: Options{Columns: "gpus=nodes*4,measured_on=model"},
		in: "submit,nodes,model,duration\n0,2,t4,5", want: "job,submit,gpus,duration,measured_on,deadline\n0,0,8,5,t4,"},
	{name: "a named column beats a format's rule", options: Options{Columns: "fraction=used"},
		in:   "name,num_gpu,gpu_milli,used,creation_time,scheduled_time,deletion_time\na,1,500,0.25,0,0,9",
		want: "job,submit,gpus,duration,start,deadline,fraction\na,0,1,9,0,,0.25"},
	{name: "products", options: Options{Columns: "gpus=percent * workers / 100,submit=micros*0.000001,duration=took/2:min"}, note: "rounded up to whole GPUs for 1 job",
		in:   "micros,percent,workers,took\n1234000,25,1,2\n2000000,200,3,4\n3000000,50,3,4\n4000000,,3,4",
		want: "job,submit,gpus,duration,deadline,fraction\n0,1.234,1,60,,0.25\n1,2,6,120,,\n2,3,2,120,,"},
	{name: "a title that hints at a unit", options: Options{Columns: "duration=runtime_min"}, note: `took the numbers of "runtime_min" for seconds; if they are in min, give --columns duration=COLUMN:min`,
		in: "submit,gpus,runtime_min\n0,1,5", want: "job,submit,gpus,duration,deadline\n0,0,1,5,"},
	{name: "two unknowns make no size", options: Options{Columns: "gpus=each*workers"}, note: "f:2: workers: two of the factors are negative",
		in: "submit,each,workers,duration\n0,-1,-1,5\n1,1,2,5", want: "job,submit,gpus,duration,deadline\n1,1,2,5,"},
	{name: "dates that stand for none", note: "which stands for none\nskipped 2 rows, the first on line 4: it runs for over ten years", in: `
submit,gpus,start,end
2024-01-01 10:00,1,2024-01-01 10:00,2024-01-01 10:01
1970-01-01 01:00,1,2024-01-01 10:00,2024-01-01 10:01
2024-01-01 10:00,1,1970-01-01 00:00,2024-01-01 10:01
2024-01-01 10:00,1,2024-01-01 10:00,9999-12-31 23:59`, want: "job,submit,gpus,duration,start,deadline\n0,0,1,60,0,"},
	{name: "a title with a slash is no formula", options: Options{Columns: "gpus=GPUs/job"},
		in: "job,submit,GPUs/job,duration\n2,0,4,5", want: "job,submit,gpus,duration,deadline\n2,0,4,5,"},
	{name: "rows of a log that cannot be used", options: Options{Columns: "submit=at"},
		note: "skipped 1 row that cannot be read, the first at f:4: duration: \"long\" is not a number or a duration such as 1:30:00 or 90 min\n" +
			"skipped 2 rows, the first on line 2: no time of submission",
		in: "at,gpus,duration\n,1,5\n,1,5\n1,1,long\n2,1,5", want: "job,submit,gpus,duration,deadline\n3,2,1,5,"},

	{name: "outcomes as typed", in: "submit,gpus,duration,outcome\n0,1,5,Ｆailed.", want: "job,submit,gpus,duration,outcome,deadline\n0,0,1,5,failed,"},

	{name: "bars in any text", note: `ignored the columns "Constraints, WorkDir"`, in: `
JobID|JobName|Submit|Constraints|AllocTRES|WorkDir|ElapsedRaw|SubmitLine
1|a|b|1700000000|t4|v100|a100|cpu=1,gres/gpu=2|/x|y|60|sbatch --wrap cat x | sort
2|c|1700000001|t4|v100||/x|60|sbatch
3|d|1700000002||cpu=1,gres/gpu=1|/x|30|sbatch`, want: `
job,submit,gpus,duration,name,deadline
1,0,2,60,a|b,
3,2,1,30,d,`},
	{name: "line breaks in any text", note: "took 4 of the lines for text", in: `
JobID|Comment|Submit|ElapsedRaw|AllocTRES|SubmitLine
1|first
model=m|1700000000|60|gres/gpu=2|sh -c cd x

make | tee log
7 up
2|a|b|c|d|e
|1700000001|30|gres/gpu=1|sbatch`, want: `
job,submit,model,gpus,duration,deadline
1,0,m,2,60,
2,1,,1,30,`},
	{name: "a row that is cut short is no text", note: "skipped 1 row that cannot be read, the first at f:3",
		in: "JobID|Submit|ElapsedRaw|AllocTRES|JobName\n1|1700000000|60|gres/gpu=1|a\n2|17000", want: "job,submit,gpus,duration,name,deadline\n1,0,1,60,a,"},
	{name: "windows of sacct -T, in any order", note: "windows cut 1 job", in: `
JobID|Submit|Start|ElapsedRaw|State|AllocTRES
1|1700000000|1700000200|50|FAILED|gres/gpu=1
1|1700000000|1700000010|90|RUNNING|gres/gpu=1
1|1700000000|1700000080|120|RUNNING|gres/gpu=1`, want: "job,submit,gpus,duration,start,outcome,deadline\n1,0,1,240,10,failed,"},
	{name: "time spent suspended", in: `
JobID|Submit|Start|End|Elapsed|Suspended|AllocTRES
1|1700000000|1700000000|1700000100||00:01:00|gres/gpu=1
2|1700000000|1700000000|1700000100|00:00:40|00:01:00|gres/gpu=1`, want: "job,submit,gpus,duration,start,deadline\n1,0,1,40,0,\n2,0,1,40,0,"},
	{name: "the clocks go back", note: "line 3: it ends before it starts", in: `
JobID|Submit|Start|End|AllocTRES
1|2024-10-27T01:00:00|2024-10-27T01:00:00|2024-10-27T01:01:00|gres/gpu=1
2|2024-10-27T02:30:00|2024-10-27T02:40:00|2024-10-27T02:05:00|gres/gpu=1`, want: "job,submit,gpus,duration,start,deadline\n1,0,1,60,0,"},
	{name: "GPUs in whichever column has them", note: "line 6: SubmitLine asks for GPUs, and none are recorded", in: `
JobID|Submit|ElapsedRaw|ReqGRES|AllocGRES|ReqTRES|AllocTRES|SubmitLine
1|1700000000|5|gpu:1|gpu:k80:2||cpu=1,node=2|
2|1700000000|5||7696487:3||cpu=1|
3|1700000000|5|||gres/gpu=4|cpu=1|
4|1700000000|5|gpu:2|||cpu=1,node=3|
5|1700000000|5||||cpu=1|sbatch --gres=gpu:t4:1 x.sh`, want: "job,submit,gpus,duration,measured_on,deadline\n1,0,2,5,k80,\n2,0,3,5,,\n3,0,4,5,,\n4,0,6,5,,"},
	{name: "parts of GPUs, and of jobs", note: "heterogeneous jobs, such as 1+0 and 1+1, for 2 jobs", in: `
JobID|Submit|ElapsedRaw|AllocTRES
1|1700000000|5|gres/gpu:a30_2g.12gb=1,gres/gpu=1
2|1700000000|5|gres/gpu:nvidia_h100_3g.40gb=1,gres/gpu:nvidia_h100_4g.40gb=1,gres/gpu=2
3|1700000000|5|gres/gpu:2g.20gb=1
4+0|1700000000|5|gres/mps=20
4+1|1700000000|5|gres/mps:t4=100,gres/mps=100`, want: `
job,submit,gpus,duration,measured_on,deadline,fraction
1,0,1,5,a30,,0.5
2,0,1,5,nvidia_h100,,
3,0,1,5,,,0.2857142857142857
4+0,0,1,5,,,0.2
4+1,0,1,5,t4,,`},
	{name: "runaways", note: "left out 3 runaway jobs whose end the log seems to have missed: job 1 on line 2, at 3 times its limit; job 2", in: `
JobID|Submit|ElapsedRaw|TimelimitRaw|State|AllocTRES
1|1600000000|10800|60|RUNNING|gres/gpu=1
2|1600000000|9000000|60|COMPLETED|gres/gpu=1
3|1600000000|90000000|UNLIMITED|RUNNING|gres/gpu=1
4|1700000000|3700|60|RUNNING|gres/gpu=1
5|1700000000|9000|60|TIMEOUT|gres/gpu=1`, want: "job,submit,gpus,duration,limit,outcome,deadline\n4,0,1,3700,3600,running,\n5,0,1,9000,3600,timeout,"},

	{name: "SWF", note: "line 5: no run time", in: `
; Computer: ours
;
 1 10  3 60  8 -1 -1  8 120 -1 1  4  2  9 1 -1 -1 -1
 2 20 -1 30 -1 -1 -1  2  -1 -1 0 -1 -1 -1 1 -1 -1 -1
 3 30 -1 -1 -1 -1 -1  2  -1 -1 5  4  2 -1 1 -1 -1 -1
 1 10  3 20  8 -1 -1  8 120 -1 2  4  2  9 1 -1 -1 -1`, want: `
job,submit,gpus,duration,user,account,name,limit,start,outcome,deadline
1,10,8,60,4,2,9,120,13,completed,
2,20,2,30,,,,,,failed,`},
	{name: "SWF, scaled", options: Options{Columns: "gpus=processors/4"},
		in: "1 0 -1 60 8 -1 -1 8 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1", want: "job,submit,gpus,duration,deadline\n1,0,2,60,"},
	{name: "PBS and Torque", note: `ignored the columns "session"`, in: `
01/02/2024 10:00:00;Q;1.s;queue=gpu
01/02/2024 10:00:00;E;1.s;user=u group=g account="a b" jobname=fit qtime=1700000000 start=1700000010 end=1700000099 session=4 Exit_status=0 Resource_List.ngpus=2 Resource_List.walltime=48:00:00 resources_used.walltime=00:01:00
01/02/2024 10:00:00;E;2[].s;user=u qtime=1700000001 start=1700000010 end=1700000099 Resource_List.ngpus=1
01/02/2024 10:00:00;E;2[1].s;user=u group=g project=_pbs_project_default ctime=1700000001 start=1700000010 end=1700000040 Exit_status=-29 Resource_List.select=2:ncpus=4:ngpus=2+ngpus=1
01/02/2024 10:00:00;E;3.s;user=u qtime=1700000002 start=1700000010 end=1700000015 Resource_List.nodes=2:ppn=4:gpus=4:shared
01/02/2024 10:00:00;E;4.s;user=u qtime=1700000003 start=0 end=1700000015 Resource_List.ngpus=1`, want: `
job,submit,gpus,duration,user,account,name,limit,start,outcome,deadline
1.s,0,2,60,u,a b,fit,172800,10,completed,
2[1].s,1,5,30,u,g,,,10,timeout,
3.s,2,8,5,u,,,,10,,`},
	{name: "pods", note: "line 7: not ended", in: `{"apiVersion": "v1", "items": [
{"kind": "Pod", "metadata": {"name": "a-x", "generateName": "a-", "namespace": "lab", "creationTimestamp": "2024-01-01T00:00:00Z"},
 "spec": {"activeDeadlineSeconds": 600, "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1", "cpu": "500m"}, "requests": {"nvidia.com/gpu": "1"}}}, {"resources": {"requests": {"amd.com/gpu": 2}}}]},
 "status": {"phase": "Failed", "containerStatuses": [` + ended("00:10", "00:40") + "," + ended("00:20", "01:10") + `]}},
{"metadata": {"name": "b", "creationTimestamp": "2024-01-01T00:00:05Z"}, "spec": {"containers": [{"resources": {"limits": {"nvidia.com/mig-2g.12gb": "1"}}}]},
 "status": {"containerStatuses": [` + ended("00:10", "00:15") + `]}},
{"metadata": {"name": "c", "creationTimestamp": "2024-01-01T00:00:05Z"}, "spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]},
 "status": {"containerStatuses": [{"state": {"running": {"startedAt": "2024-01-01T00:00:06Z"}}}]}}], "kind": "List"}`, want: `
job,submit,gpus,duration,account,name,limit,start,outcome,deadline,pod_gpus,fraction
lab/a-x,0,3,60,lab,a,600,10,failed,,3,
b,5,1,5,,,,10,,,,0.5`},
}

func ended(from, to string) string {
	return `{"state": {"terminated": {"startedAt": "2024-01-01T00:` + from + `Z", "finishedAt": "2024-01-01T00:` + to + `Z"}}}`
}

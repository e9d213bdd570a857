//go:build slurm

package slurm_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/roost/roost/serve/internal/process"
)

// patience bounds every wait for a condition. It is for a loaded machine.
const patience = 3 * time.Minute

// A setup describes a cluster. It has the partitions gpu, which opts in, and plain.
type setup struct {
	// nodes are NAME:TYPE:GPUS. Each has 4 CPUs and 1,000 MiB for a GPU, and its type as a feature.
	// Slurm is not told of the type "any".
	nodes string
	// alone leaves out job_submit.lua, and accounts adds slurmdbd.
	alone, accounts bool
}

// A cluster is a real Slurm on loopback, in a folder of its own, with files for GPUs.
type cluster struct {
	*testing.T
	dir, host, user string
	environment     []string
	controller      *process.Process
}

var lastPort atomic.Int32

// freePort stays below the ports of outgoing connections, which would take one between two runs of a daemon.
func freePort() int {
	for {
		port := 10000 + (os.Getpid()*200+int(lastPort.Add(1)))%20000
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			listener.Close()
			return port
		}
	}
}

func newCluster(t *testing.T, s setup) *cluster {
	c := &cluster{T: t}
	var err error
	c.dir, err = os.MkdirTemp("", "slurm") // the paths of its sockets must be short
	c.must(err)
	t.Cleanup(func() { os.RemoveAll(c.dir) })
	c.environment = []string{"SLURM_CONF=" + c.path("slurm.conf"), "SLURM_TIME_FORMAT=%s", "MYSQL_UNIX_PORT=" + c.path("db.sock")}
	c.identify()

	nodes := c.configure(s)
	if s.accounts {
		c.startAccounting()
	}
	c.startController()
	for _, node := range nodes {
		c.daemon(node, "slurmd", "-D", "-N", node)
	}
	t.Cleanup(c.cancelAll)
	c.until("the nodes are idle", func() bool {
		states, _ := c.try("sinfo", "-h", "-N", "-p", "gpu", "-o", "%T")
		return slices.Equal(strings.Fields(states), slices.Repeat([]string{"idle"}, len(nodes)))
	})
	return c
}

// identify refuses to go on unless the daemons will listen on loopback, as they ask for no credentials.
func (c *cluster) identify() {
	me, err := user.Current()
	c.must(err)
	host, err := os.Hostname()
	c.must(err)
	addresses, err := net.LookupIP(host)
	c.must(err)
	if slices.ContainsFunc(addresses, func(ip net.IP) bool { return ip.To4() != nil && !ip.IsLoopback() }) {
		c.Fatalf("Slurm listens on the address of %s, which is %v; give that name 127.0.0.1 in /etc/hosts", host, addresses)
	}
	c.user = me.Username
	c.host, _, _ = strings.Cut(host, ".")
}

func (c *cluster) configure(s setup) (nodes []string) {
	conf := c.expand(`ClusterName=test
SlurmctldHost=HOST(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=USER
SlurmdUser=USER
StateSaveLocation=DIR/state
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/%n.pid
SlurmdSpoolDir=DIR/spool-%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,bf_interval=2,sched_interval=2
GresTypes=gpu
ReturnToService=2
MinJobAge=3600
`) + fmt.Sprintf("SlurmctldPort=%d\n", freePort())
	gres := ""
	for _, node := range strings.Fields(s.nodes) {
		parts := strings.Split(node, ":")
		gpus, _ := strconv.Atoi(parts[2])
		nodes = append(nodes, parts[0])
		conf += fmt.Sprintf("NodeName=%s NodeHostname=%s NodeAddr=127.0.0.1 Port=%d CPUs=%d RealMemory=%d Gres=gpu:%s:%d Features=%[6]s\n",
			parts[0], c.host, freePort(), 4*gpus, 1000*gpus, parts[1], gpus)
		for i := range gpus {
			c.write(fmt.Sprint("gpu", i), "")
			gres += fmt.Sprintf("NodeName=%s Name=gpu Type=%s File=%s%d\n", parts[0], parts[1], c.path("gpu"), i)
		}
	}
	conf += "PartitionName=gpu Nodes=ALL Default=YES\nPartitionName=plain Nodes=ALL\n"
	if !s.alone {
		conf += "JobSubmitPlugins=lua\n"
		c.write("job_submit.lua", c.read("../../deploy/slurm/job_submit.lua"))
	}
	if s.accounts {
		port := freePort()
		conf += fmt.Sprintf("AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=127.0.0.1\nAccountingStoragePort=%d\n", port) +
			"AccountingStorageTRES=gres/gpu\nAccountingStorageEnforce=limits,qos\n"
		c.write("slurmdbd.conf", c.expand(`DbdHost=HOST
DbdAddr=127.0.0.1
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
SlurmUser=USER
PidFile=DIR/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=USER
`)+fmt.Sprintf("DbdPort=%d\n", port))
	}
	c.write("slurm.conf", strings.ReplaceAll(conf, ":any:", ":"))
	c.write("gres.conf", strings.ReplaceAll(gres, " Type=any", ""))
	c.write("cgroup.conf", "CgroupPlugin=cgroup/v1\n")
	return nodes
}

func (c *cluster) startAccounting() {
	database := []string{"--no-defaults", "--user=" + c.user, "--datadir=" + c.path("db"), "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"}
	c.run("mariadb-install-db", append(database, "--skip-name-resolve")...)
	c.daemon("db", "mariadbd", append(database, "--socket="+c.path("db.sock"), "--skip-networking")...)
	c.until("the database is up", func() bool { _, err := os.Stat(c.path("db.sock")); return err == nil })
	c.daemon("slurmdbd", "slurmdbd", "-D")
	c.until("slurmdbd is up", func() bool { _, err := c.try("sacctmgr", "-i", "add", "cluster", "test"); return err == nil })
	c.run("sacctmgr", "-i", "add", "account", "lab")
	c.run("sacctmgr", "-i", "add", "user", c.user, "account=lab", "defaultaccount=lab")
	c.environment = append(c.environment, "SBATCH_ACCOUNT=lab")
}

func (c *cluster) startController() { c.controller = c.daemon("slurmctld", "slurmctld", "-D") }

// daemon runs a program until the test ends.
func (c *cluster) daemon(name, program string, args ...string) *process.Process {
	p, err := process.Start(c.path(name+".log"), c.environment, program, args...)
	c.must(err)
	c.Cleanup(func() {
		p.Stop(syscall.SIGKILL)
		if c.Failed() {
			c.Logf("%s:\n%s", name, p.Output())
		}
	})
	return p
}

// cancelAll ends the jobs, which would outlive the daemons.
func (c *cluster) cancelAll() {
	if c.Failed() {
		queue, _ := c.try("squeue", "-t", "all", "-O", "JobArrayID:12,Name:12,State:12,Reason:22,ReqNodes:8,NodeList:8,Admin_Comment:300")
		c.Logf("the queue:\n%.8000s", queue)
	}
	if c.controller.Ended() {
		c.startController()
	}
	c.until("every job is cancelled", func() bool {
		_, _ = c.try("scancel", "--me")
		queue, err := c.try("squeue", "-h")
		return err == nil && queue == ""
	})
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) expand(text string) string {
	return strings.NewReplacer("HOST", c.host, "USER", c.user, "DIR", c.dir).Replace(text)
}

func (c *cluster) write(name, text string) { c.must(os.WriteFile(c.path(name), []byte(text), 0o600)) }

// read returns nothing for a file that is not there.
func (c *cluster) read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), c.environment...)
	return cmd
}

func (c *cluster) try(program string, args ...string) (string, error) {
	output, err := c.command(program, args...).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (c *cluster) run(program string, args ...string) string {
	c.Helper()
	output, err := c.try(program, args...)
	if err != nil {
		c.Fatalf("%s %q: %v: %s", program, args, err, output)
	}
	return output
}

func (c *cluster) until(what string, holds func() bool) {
	c.Helper()
	for began := time.Now(); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Since(began) > patience {
			c.Fatalf("waited in vain until %s", what)
		}
	}
}

// forever is the script of a job that runs until it is cancelled.
const forever = "exec sleep 900"

// submit returns the ID of a batch job. Unless the flags say otherwise, it has one GPU for ten minutes.
func (c *cluster) submit(script string, flags ...string) string {
	c.Helper()
	return c.run("sbatch", slices.Concat([]string{"--parsable", "--output=/dev/null", "--time=10", "--gres=gpu:1", "--wrap", script}, flags)...)
}

// A job is what squeue shows its user, which shares no code with Roost's reading of it.
type job struct {
	state, reason, pin, nodes, adminComment, comment string
	submit, begin, start, end                        int64
}

// jobs returns all, by name.
func (c *cluster) jobs() map[string]job {
	c.Helper()
	jobs := map[string]job{}
	format := "JobArrayID:|,State:|,Reason:|,ReqNodes:|,NodeList:|,SubmitTime:|,EligibleTime:|,StartTime:|,EndTime:|,Admin_Comment:|,Comment:"
	for line := range strings.Lines(c.run("squeue", "-h", "-r", "-t", "all", "-O", format)) {
		f := strings.SplitN(strings.TrimSpace(line), "|", 11)
		if len(f) < 11 {
			continue // the rest of a comment
		}
		at := func(i int) int64 { seconds, _ := strconv.ParseInt(f[i], 10, 64); return seconds }
		jobs[f[0]] = job{f[1], f[2], f[3], f[4], f[9], f[10], at(5), at(6), at(7), at(8)}
	}
	return jobs
}

// untilJobs waits for all of some jobs at once, and returns the queue as it then was.
func (c *cluster) untilJobs(what string, holds func(job) bool, ids ...string) (jobs map[string]job) {
	c.Helper()
	c.until(fmt.Sprintf("%.60s %s", cmp.Or(strings.Join(ids, ", "), "none"), what), func() bool {
		jobs = c.jobs()
		return !slices.ContainsFunc(ids, func(id string) bool { return !holds(jobs[id]) })
	})
	return jobs
}

func (c *cluster) untilState(state string, ids ...string) map[string]job {
	c.Helper()
	return c.untilJobs("is "+state, func(j job) bool { return j.state == state }, ids...)
}

// untilTold waits until Roost has told the jobs' users something.
func (c *cluster) untilTold(text string, ids ...string) map[string]job {
	c.Helper()
	return c.untilJobs("is told "+text, func(j job) bool { return strings.Contains(j.adminComment, text) }, ids...)
}

// untilHeld waits until Roost has renewed the jobs' first holds.
func (c *cluster) untilHeld(ids ...string) map[string]job {
	c.Helper()
	return c.untilJobs("is held", func(j job) bool {
		return j.state == "PENDING" && strings.Contains(j.adminComment, "since=") && j.begin > time.Now().Unix()
	}, ids...)
}

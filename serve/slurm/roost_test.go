//go:build slurm

package slurm_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"syscall"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/process"
)

// A roost is a real `roost serve --slurm`, from PATH.
type roost struct {
	*process.Process
	c   *cluster
	url string
}

// serve returns once the server has looked at the cluster. Every server of a cluster has the same log.
func (c *cluster) serve(mode string) *roost {
	address := fmt.Sprint("127.0.0.1:", freePort())
	r := &roost{c: c, url: "http://" + address}
	r.Process = c.daemon("roost", "roost", "serve", "--slurm", "--mode", mode, "--listen", address, "--data", c.path("roost"), "--log-format", "text")
	c.Cleanup(func() { // the child of one that is killed would stay for its pins
		r.Signal(syscall.SIGCONT)
		r.Stop(syscall.SIGTERM)
	})
	r.rounds(1)
	return r
}

// get returns nothing unless the server answers with success.
func (r *roost) get(path string) string {
	response, err := http.Get(r.url + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

func (r *roost) metric(name string) float64 {
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindStringSubmatch(r.get("/metrics"))
	if line == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(line[1], 64)
	return value
}

// rounds waits for so many more.
func (r *roost) rounds(n float64) {
	r.c.Helper()
	goal := r.metric("roost_rounds_total") + n
	r.c.until("Roost has run more rounds", func() bool { return r.metric("roost_rounds_total") >= goal })
}

func (r *roost) job(id string) (report api.JobReport) {
	_ = json.Unmarshal([]byte(r.get("/v1/jobs/"+id)), &report) // an unknown job has no status
	return report
}

func (r *roost) untilEnded(ids ...string) {
	r.c.Helper()
	for _, id := range ids {
		r.c.until("the log has the end of "+id, func() bool { return r.job(id).Status == api.Ended })
	}
}

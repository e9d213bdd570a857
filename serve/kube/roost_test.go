//go:build kube

package kube_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gorilla/websocket"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/controlplane"
	"github.com/roost/roost/serve/kube/internal/fixture"
)

// A roost is a running `roost serve`.
type roost struct {
	*controlplane.Process
	c                    *cluster
	relay                *controlplane.Relay
	address, token, data string
}

// launch runs a pod of the chart as a process: its arguments, then more, under its account.
func (c *cluster) launch(spec corev1.PodSpec, environment []string, more ...string) (*controlplane.Process, *controlplane.Relay) {
	c.Helper()
	dir, relay := c.TempDir(), must(plane.NewRelay())
	c.Cleanup(relay.Close)
	token := must(admin.CoreV1().ServiceAccounts(home).CreateToken(c.ctx, spec.ServiceAccountName, new(authenticationv1.TokenRequest), metav1.CreateOptions{}))
	kubeconfig := filepath.Join(dir, "kubeconfig")
	config := relay.Config(token.Status.Token)
	if c.direct {
		config.Host, config.TLSClientConfig = plane.Admin.Host, plane.Admin.TLSClientConfig
	}
	c.check(controlplane.WriteKubeconfig(kubeconfig, config))
	args := slices.Concat(spec.Containers[0].Args, more, []string{"--kubeconfig", kubeconfig})
	process := must(controlplane.Start(filepath.Join(dir, "log"), environment, program, args...))
	c.Cleanup(func() {
		process.Stop(syscall.SIGKILL)
		if c.Failed() {
			c.Logf("roost %s wrote:\n%s", args[0], process.Output())
		}
	})
	return process, relay
}

func (c *cluster) secret(name string) map[string][]byte {
	return must(admin.CoreV1().Secrets(home).Get(c.ctx, name, metav1.GetOptions{})).Data
}

// serve starts the server of a release, with its log in data.
func (c *cluster) serve(release, data string, more ...string) *roost {
	c.Helper()
	certs := c.TempDir()
	for name, pem := range c.secret(activeRelease + "-webhook") {
		c.check(os.WriteFile(filepath.Join(certs, name), pem, 0o600))
	}
	r := &roost{c: c, data: data, token: string(c.secret(release + "-token")["token"])}
	r.address = fmt.Sprint("127.0.0.1:", must(controlplane.FreePorts(1))[0])
	local := []string{"--listen", r.address, "--data", data, "--webhook-listen", fmt.Sprint("127.0.0.1:", webhookPort), "--webhook-certs", certs}
	spec := must(admin.AppsV1().StatefulSets(home).Get(c.ctx, release, metav1.GetOptions{})).Spec.Template.Spec
	r.Process, r.relay = c.launch(spec, []string{"ROOST_TOKEN=" + r.token}, append(local, more...)...)
	c.await("roost to listen", func() bool {
		if r.Ended() {
			c.Fatal("roost has ended")
		}
		return r.get("/readyz") == "ok\n"
	})
	return r
}

// startActive returns once Roost leads, and its webhook gates. Its policy is
// the chart's unless the arguments name another.
func (c *cluster) startActive(more ...string) *roost {
	c.Helper()
	return c.serve(activeRelease, c.TempDir(), more...).awaitLead()
}

// startShadow returns once Roost has looked at the cluster.
func (c *cluster) startShadow(data string, more ...string) *roost {
	c.Helper()
	r := c.serve(shadowRelease, data, more...)
	c.await("a first round", func() bool { return r.metric("roost_rounds_total") > 0 })
	return r
}

// These are for tests that need one exact choice, whatever the shipped policy is.
const (
	packer = "--policy=packer"
	eager  = "--policy=edf" // it starts whatever fits, and never pairs
)

func (r *roost) awaitLead() *roost {
	r.c.Helper()
	r.c.await("a first round", func() bool { return r.metric("roost_rounds_total") > 0 })
	r.c.await("the webhook", func() bool {
		return gated(must(admin.CoreV1().Pods(managed).Create(r.c.ctx, fixture.Pod("probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})))
	})
	return r
}

func (c *cluster) startWatchdog(more ...string) *controlplane.Process {
	c.Helper()
	spec := must(admin.AppsV1().Deployments(home).Get(c.ctx, activeRelease+"-watchdog", metav1.GetOptions{})).Spec.Template.Spec
	process, _ := c.launch(spec, nil, more...)
	return process
}

// expireLease spares a test the wait for a dead leader's Lease to lapse.
func (c *cluster) expireLease() {
	c.Helper()
	c.check(admin.CoordinationV1().Leases(home).Delete(c.ctx, activeRelease, metav1.DeleteOptions{}))
}

func (r *roost) header() http.Header { return http.Header{"Authorization": {"Bearer " + r.token}} }

// get returns the body of an answer, or "" if there is none.
func (r *roost) get(path string) string { return r.ask(http.MethodGet, path, "") }

func (r *roost) ask(method, path, content string) string {
	request := must(http.NewRequest(method, "http://"+r.address+path, strings.NewReader(content)))
	request.Header = r.header()
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (r *roost) metric(name string) float64 { return metricIn(r.get("/metrics"), name) }

func metricIn(text, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(text)
	if match == nil {
		return -1
	}
	return must(strconv.ParseFloat(match[1], 64))
}

// awaitRounds returns once Roost has begun and ended a round since the call.
// Touching a node brings rounds on.
func (r *roost) awaitRounds() {
	r.c.Helper()
	before := r.metric("roost_rounds_total")
	node := must(admin.CoreV1().Nodes().List(r.c.ctx, metav1.ListOptions{})).Items[0].Name
	r.c.await("two rounds", func() bool {
		r.c.patchNode(node, fmt.Sprintf(`{"metadata": {"annotations": {"touched": "%d"}}}`, time.Now().UnixNano()))
		return r.metric("roost_rounds_total") >= before+2
	})
}

// An entry is an event of the stream, or a job's report.
type entry struct {
	Seq                                      uint64
	Type, Job, Action, Status, Cause, Reason string
	On                                       []string
	Agrees                                   bool
	Roost, Actual                            *entry
}

func (r *roost) job(name string) (report entry) {
	r.c.Helper()
	r.c.check(json.Unmarshal([]byte(r.get("/v1/jobs/"+name)), &report))
	return report
}

// log returns the logged events of a type.
func (r *roost) log(eventType string) (entries []entry) {
	r.c.Helper()
	read := func(query string, more func(entry) bool) {
		socket, response, err := websocket.DefaultDialer.Dial("ws://"+r.address+"/v1/stream"+query, r.header())
		r.c.check(err)
		defer response.Body.Close()
		defer socket.Close()
		r.c.check(socket.SetReadDeadline(time.Now().Add(patience)))
		for going := true; going; {
			var e entry
			r.c.check(socket.ReadJSON(&e))
			going = more(e)
		}
	}
	var last uint64
	read("", func(state entry) bool { last = state.Seq; return false })
	read("?after=0", func(e entry) bool {
		if e.Type == eventType {
			entries = append(entries, e)
		}
		return e.Seq < last
	})
	return entries
}

//go:build kube

package kube_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/roost/roost/serve/kube/internal/fixture"
)

// A waitLog times pods from their creation to their binding, as a watch reports them.
type waitLog struct {
	mu      sync.Mutex
	created map[string]time.Time
	waited  map[string]time.Duration
}

// logWaits calls started, unless that is nil, with each pod as it is bound.
func (c *cluster) logWaits(started func(*corev1.Pod)) *waitLog {
	log := &waitLog{created: map[string]time.Time{}, waited: map[string]time.Duration{}}
	note := func(object any) {
		log.mu.Lock()
		defer log.mu.Unlock()
		pod := object.(*corev1.Pod)
		key := pod.Namespace + "/" + pod.Name
		if log.created[key].IsZero() {
			log.created[key] = time.Now()
		}
		if _, known := log.waited[key]; !known && bound(pod) {
			log.waited[key] = time.Since(log.created[key])
			if started != nil {
				started(pod)
			}
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(admin.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.Everything()), ObjectType: new(corev1.Pod),
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, object any) { note(object) }},
	})
	ctx, stop := context.WithCancel(c.ctx)
	c.Cleanup(stop)
	go informer.RunWithContext(ctx)
	c.await("a watch of the pods", informer.HasSynced)
	return log
}

// waits are those of the pods that have been bound, by NAMESPACE/NAME.
func (l *waitLog) waits() map[string]time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.waited)
}

// atOnce makes so many calls, several at a time.
func (c *cluster) atOnce(count int, call func(i int) error) {
	c.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return call(i) })
	}
	c.check(group.Wait())
}

// addManyNodes adds 300 of 8 GPUs each, of three types.
func (c *cluster) addManyNodes() {
	c.Helper()
	c.atOnce(300, func(i int) error {
		_, err := admin.CoreV1().Nodes().Create(c.ctx, fixture.Node(fmt.Sprint("n", i), []string{v100, a100, h100}[i%3], 8), metav1.CreateOptions{})
		return err
	})
}

// burst creates pods whose GPUs are each of the sizes in turn, and returns how long it took until all were bound.
func (c *cluster) burst(namespace string, count int, sizes ...int) time.Duration {
	c.Helper()
	log, begun := c.logWaits(nil), time.Now()
	c.atOnce(count, func(i int) error {
		pod := fixture.Pod(fmt.Sprintf("p-%d in=%s gpus=%d cpu=1 memory=4Gi", i, namespace, sizes[i%len(sizes)]))
		_, err := admin.CoreV1().Pods(namespace).Create(c.ctx, pod, metav1.CreateOptions{})
		return err
	})
	for done := 0; done < count; done = len(log.waits()) {
		c.await("another pod to bind", func() bool { return len(log.waits()) > done })
	}
	return time.Since(begun)
}

func landedAsSent(pod *corev1.Pod) bool { return pod.Spec.NodeName == pod.Annotations["roost/node"] }

func TestABurstOn300NodesLandsWhereItIsSentAndCostsLittle(t *testing.T) {
	const pods = 300
	c := newCluster(t)
	c.addManyNodes()
	r := c.startActive()
	took := c.burst(managed, pods, 1, 1, 2, 1, 4, 8)
	landed, writes := len(c.where(landedAsSent)), strings.Join(r.relay.Writes(), "\n")
	patches, events := strings.Count(writes, "/pods/"), strings.Count(writes, "/events")
	t.Logf("%d of %d pods landed where they were sent, in %.0f s, with %d patches and %d Events", landed, pods, took.Seconds(), patches, events)
	if landed < pods*98/100 {
		t.Error("that is under 98%")
	}
	if patches > 2*pods || events > 100+5*int(took.Seconds()+5) {
		t.Error("that is over two patches for each pod, or over 100 Events and 5 a second")
	}
}

func TestAHighPriorityDoesNotWaitForABurstsReleases(t *testing.T) {
	c := newCluster(t)
	r := c.startActive(eager)
	const pods = 160
	c.atOnce(pods, func(i int) error {
		_, err := admin.CoreV1().Pods(managed).Create(c.ctx, fixture.Pod(fmt.Sprint("p-", i)), metav1.CreateOptions{})
		return err
	})
	c.await("the pods to be seen", func() bool { return r.metric("roost_gated_pods") == pods })
	r.relay.Refuse(func(path, _ string) bool { // it only makes the API server slow
		if strings.Contains(path, "/pods/p-") {
			time.Sleep(30 * time.Millisecond)
		}
		return false
	})
	node := fixture.Node("n", v100, 2*pods)
	node.Status.Allocatable[corev1.ResourcePods] = node.Status.Allocatable["nvidia.com/gpu"]
	c.addNodes(node)
	c.await("the first release", func() bool { return r.metric("roost_released_pods_total") > 0 })
	c.submit("urgent priority=high")
	c.awaitBound("urgent")
	r.relay.Refuse(nil)
	before, _, _ := strings.Cut(strings.Join(r.relay.Writes(), "\n"), "/pods/urgent")
	if patches := strings.Count(before, "/pods/"); patches >= 2*pods {
		t.Errorf("it was released after all %d patches", patches)
	}
}

// apiCPU returns the seconds of CPU time that the API server has used.
func (c *cluster) apiCPU() float64 {
	return metricIn(string(must(admin.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(c.ctx))), "process_cpu_seconds_total")
}

// BenchmarkBurst times 2,000 pods on 300 nodes until all are bound, without Roost and then with it.
func BenchmarkBurst(b *testing.B) {
	const pods = 2000
	for b.Loop() {
		c := newCluster(b)
		c.direct = true
		measure := func(side, namespace string) float64 {
			c.addManyNodes()
			before := c.apiCPU()
			took := c.burst(namespace, pods, 1).Seconds()
			b.Logf("%s: %.0f s, and %.0f s of the API server's CPU", side, took, c.apiCPU()-before)
			return took
		}
		alone := measure("kube-scheduler alone", unmanaged)
		c.empty()
		r := c.startActive()
		b.ReportMetric(measure("with Roost", managed)/alone, "times-as-long")
		b.Logf("Roost used %.0f s of CPU, and %d pods landed where they were sent", r.metric("process_cpu_seconds_total"), len(c.where(landedAsSent)))
		r.Stop(syscall.SIGTERM)
		c.empty()
	}
}

package kube

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

const (
	// reminder is how often an unchanged wait is told again. Events expire after an hour.
	reminder = 15 * time.Minute
	// These bound the waits that are told, and apart from those the releases of pods that were told of no wait. An
	// Event costs the API server as much as a binding. The waits that are left over are told in later rounds.
	perSecond = 5
	atOnce    = 100
)

// events tell users what Roost does with their pods. They are written in the background.
type events struct {
	broadcaster     record.EventBroadcaster
	recorder        record.EventRecorder
	told            map[topic]news
	waits, releases *rate.Limiter
}

// A topic is one of the things that may be said of a pod again and again.
type topic struct {
	pod    types.UID
	reason string
}

type news struct {
	gist string
	at   time.Time
}

func newEvents(api *clients) *events {
	// Each reason has a budget of its own, so that many waits cannot silence the release.
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: api.events.Events("")})
	return &events{
		broadcaster: broadcaster, recorder: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "roost"}),
		told: map[topic]news{}, waits: rate.NewLimiter(perSecond, atOnce), releases: rate.NewLimiter(perSecond, atOnce),
	}
}

func (e *events) close() { e.broadcaster.Shutdown() }

// isNews notes the gist of a message, and reports whether it differs from the
// last on its topic, or that one is older than stale.
func (e *events) isNews(t topic, gist string, stale time.Duration) bool {
	if last, told := e.told[t]; told && last.gist == gist && (stale == 0 || time.Since(last.at) < stale) {
		return false
	}
	e.told[t] = news{gist, time.Now()}
	return true
}

func (e *events) forgetAllBut(pods []*workload.Pod) {
	present := make(map[types.UID]bool, len(pods))
	for _, pod := range pods {
		present[pod.UID] = true
	}
	maps.DeleteFunc(e.told, func(t topic, _ news) bool { return !present[t.pod] })
}

func (e *events) waiting(v plan.Verdict, now time.Time) {
	kind, gist := corev1.EventTypeNormal, v.Cause
	if v.Stuck {
		kind = corev1.EventTypeWarning
	}
	if v.Cause == api.Blocked { // other reasons hold times, which change in every round
		gist = v.Reason
	}
	for _, pod := range v.Job.Pods {
		if e.waits.Tokens() >= 1 && e.isNews(topic{pod.UID, "Waiting"}, gist, reminder) {
			e.waits.Allow()
			waited := max(now.Sub(pod.CreationTimestamp.Time).Seconds(), 0)
			e.recorder.Eventf(pod.Pod, kind, "Waiting", "Has waited %s: %s", human.Duration(waited), v.Reason)
		}
	}
}

// ignored names the annotations that a job gives in vain.
func (e *events) ignored(job *workload.Job) {
	var faults []string
	for _, fault := range job.Faults {
		faults = append(faults, fault.Error())
	}
	text := strings.Join(faults, "; ")
	for _, pod := range job.Pods {
		if text != "" && e.isNews(topic{pod.UID, "BadAnnotation"}, text, 0) {
			e.recorder.Eventf(pod.Pod, corev1.EventTypeWarning, "BadAnnotation", "Ignoring %s", text)
		}
	}
}

// worthTelling reports whether to tell a pod that its gate is off. It may be called for several at once.
func (e *events) worthTelling(pod *workload.Pod) bool {
	_, waited := e.told[topic{pod.UID, "Waiting"}]
	return waited || e.releases.Allow()
}

func (e *events) released(pod *workload.Pod, placement workload.Placement, reason string) {
	if e.worthTelling(pod) {
		e.recorder.Eventf(pod.Pod, corev1.EventTypeNormal, "Released", "Sent to node %s: %s", placement.Node, reason)
	}
}

func (e *events) handedOver(pod *workload.Pod, why string) {
	if e.worthTelling(pod) {
		e.recorder.Event(pod.Pod, corev1.EventTypeNormal, "Freed", "Left to kube-scheduler: "+why)
	}
}

// stopped tells the Job, as its pods are about to go.
func (e *events) stopped(v plan.Verdict) {
	e.recorder.Eventf(v.Job.Pods[0].Owner, corev1.EventTypeNormal, "Stopped", "It %s (decided by %s)", v.Reason, v.Source)
}

// displaced tells of the pods that are bound to another node than Roost chose, or hold other cards.
func (e *events) displaced(cluster *plan.Cluster) {
	nodes := make(map[string]*inventory.Node, len(cluster.Nodes))
	for i := range cluster.Nodes {
		nodes[cluster.Nodes[i].Name] = &cluster.Nodes[i]
	}
	for _, pod := range cluster.Pods {
		placement, placed := workload.PlacementOf(pod.Pod)
		node := nodes[pod.Spec.NodeName]
		if !placed || node == nil || !workload.Live(pod.Pod) {
			continue
		}
		otherCard := slices.ContainsFunc(node.Cards, func(card inventory.Card) bool {
			return card.Among(pod.Held) && !slices.Contains(placement.Cards, card.ID)
		})
		if (otherCard || node.Name != placement.Node) && e.isNews(topic{pod.UID, "Displaced"}, "", 0) {
			e.recorder.Eventf(pod.Pod, corev1.EventTypeNormal, "Displaced",
				"It got other GPUs than those chosen on node %s, and is now booked where it runs, on node %s", placement.Node, node.Name)
		}
	}
}

func (e *events) failedOpen(pod *corev1.Pod, why string) {
	e.recorder.Event(pod, corev1.EventTypeWarning, "Freed", "Left to kube-scheduler: "+why)
}

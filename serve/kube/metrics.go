package kube

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/roost/roost/serve/kube/internal/workload"
)

type metrics struct {
	leader, gated prometheus.Gauge
	released      prometheus.Counter
	// oldestGate is a Unix time, or 0. Its age goes on rising if rounds stop.
	oldestGate atomic.Int64
}

func newMetrics(registry prometheus.Registerer) *metrics {
	add := promauto.With(registry)
	m := &metrics{
		leader:   add.NewGauge(prometheus.GaugeOpts{Name: "roost_leader", Help: "1 while this process holds the Lease, and always in shadow mode."}),
		gated:    add.NewGauge(prometheus.GaugeOpts{Name: "roost_gated_pods", Help: "Pods behind Roost's scheduling gate."}),
		released: add.NewCounter(prometheus.CounterOpts{Name: "roost_released_pods_total", Help: "Pods released toward a node."}),
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "roost_oldest_gate_seconds", Help: "Age of the oldest gated pod; 0 if there is none."}, func() float64 {
		if created := m.oldestGate.Load(); created != 0 {
			return max(time.Since(time.Unix(created, 0)).Seconds(), 0)
		}
		return 0
	})
	return m
}

func (m *metrics) countGates(pods []*workload.Pod) {
	count, oldest := 0, int64(0)
	for _, pod := range pods {
		if !workload.Gated(pod.Pod) {
			continue
		}
		count++
		if oldest == 0 || pod.CreationTimestamp.Unix() < oldest {
			oldest = pod.CreationTimestamp.Unix()
		}
	}
	m.gated.Set(float64(count))
	m.oldestGate.Store(oldest)
}

func (m *metrics) stepDown() {
	m.leader.Set(0)
	m.countGates(nil)
}

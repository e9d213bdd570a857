package core

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// LatencyBuckets suit histograms of the time that a decision takes, in seconds.
var LatencyBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

type metrics struct {
	registry             *prometheus.Registry
	decisions, takeovers *prometheus.CounterVec
	deciding, recording  prometheus.Histogram
	salvaged             prometheus.Gauge
}

func (c *Core) registerMetrics() {
	m := &c.metrics
	m.registry = prometheus.NewRegistry()
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.registry.MustRegister(collector{c})
	add := promauto.With(m.registry)
	m.decisions = add.NewCounterVec(prometheus.CounterOpts{Name: "roost_decisions_total", Help: "Decisions logged. A wait that has not changed is not counted again."}, []string{"source", "action"})
	m.takeovers = add.NewCounterVec(prometheus.CounterOpts{Name: "roost_policy_failures_total", Help: "Times that the packer took over from a policy that was too slow or at fault."}, []string{"cause"})
	m.deciding = add.NewHistogram(prometheus.HistogramOpts{Name: "roost_decision_duration_seconds", Help: "Time to decide on one snapshot.", Buckets: LatencyBuckets})
	m.recording = add.NewHistogram(prometheus.HistogramOpts{Name: "roost_record_duration_seconds", Help: "Time to make one snapshot's decisions durable.", Buckets: LatencyBuckets})
	m.salvaged = add.NewGauge(prometheus.GaugeOpts{Name: "roost_log_salvaged", Help: "1 if this process found the decision log damaged, and carried on with what could be read."})

	// A series that starts at zero shows its first rise in a rate.
	for _, source := range []string{env.SourceNetwork, env.SourceFallback, env.SourceGuard, env.SourceForced} {
		m.decisions.WithLabelValues(source, api.Start)
		m.decisions.WithLabelValues(source, api.Wait)
	}
	for _, source := range []string{env.SourceNetwork, env.SourceFallback} {
		m.decisions.WithLabelValues(source, api.Stop)
	}
	m.takeovers.WithLabelValues("time_limit")
	m.takeovers.WithLabelValues("fault")

	total := func(field *int) func() float64 {
		return func() float64 {
			c.mu.Lock()
			defer c.mu.Unlock()
			return float64(*field)
		}
	}
	t := &c.view.Totals
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "roost_jobs_waiting", Help: "Jobs in the queue."}, total(&t.Waiting))
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "roost_jobs_running", Help: "Jobs that hold GPUs."}, total(&t.Running))
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "roost_deadlines_at_risk", Help: "Waiting and running jobs that are expected to miss their deadline."}, total(&t.AtRisk))
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "roost_gpus", Help: "GPUs in the cluster."}, total(&t.GPUs))
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "roost_gpus_busy", Help: "GPUs with a job on them."}, total(&t.Busy))
	add.NewCounterFunc(prometheus.CounterOpts{Name: "roost_deadlines_met_total", Help: "Jobs that ended by their deadline."}, total(&t.Met))
	add.NewCounterFunc(prometheus.CounterOpts{Name: "roost_deadlines_missed_total", Help: "Jobs that ended after their deadline."}, total(&t.Late))
}

package slurm

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/roost/roost/serve/slurm/internal/ctl"
	"github.com/roost/roost/serve/slurm/internal/plan"
)

type metrics struct {
	up, held          prometheus.Gauge
	released, refused prometheus.Counter
	seconds           *prometheus.HistogramVec
	failures          *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	add := promauto.With(registry)
	m := &metrics{
		up:       add.NewGauge(prometheus.GaugeOpts{Name: "roost_slurm_up", Help: "1 if the last round could read the cluster."}),
		held:     add.NewGauge(prometheus.GaugeOpts{Name: "roost_slurm_held_jobs", Help: "Jobs that Roost keeps from starting."}),
		released: add.NewCounter(prometheus.CounterOpts{Name: "roost_slurm_released_jobs_total", Help: "Jobs sent to their nodes."}),
		refused:  add.NewCounter(prometheus.CounterOpts{Name: "roost_slurm_refusals_total", Help: "Starts and changes of single jobs that Slurm did not carry out."}),
		seconds: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "roost_slurm_call_seconds", Help: "Time that a call of one of Slurm's commands took.",
		}, []string{"command"}),
		failures: add.NewCounterVec(prometheus.CounterOpts{
			Name: "roost_slurm_call_failures_total", Help: "Calls of Slurm's commands that were slow, gave nonsense or ended in an error.",
		}, []string{"cause"}),
	}
	for _, cause := range []string{"slow", "nonsense", "error"} {
		m.failures.WithLabelValues(cause)
	}
	return m
}

func (m *metrics) called(command string, took time.Duration, err error) {
	m.seconds.WithLabelValues(command).Observe(took.Seconds())
	switch {
	case errors.Is(err, ctl.ErrSlow):
		m.failures.WithLabelValues("slow").Inc()
	case errors.Is(err, ctl.ErrNonsense):
		m.failures.WithLabelValues("nonsense").Inc()
	case err != nil:
		m.failures.WithLabelValues("error").Inc()
	}
}

func (m *metrics) count(orders plan.Orders, refused int) {
	m.held.Set(float64(orders.Held))
	m.released.Add(float64(orders.Released))
	m.refused.Add(float64(orders.Refused + refused))
}

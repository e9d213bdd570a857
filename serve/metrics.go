package serve

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/roost/roost/serve/internal/core"
)

// metrics are those of the transport. The core has the rest.
type metrics struct {
	requests, reloads *prometheus.CounterVec
	latency           *prometheus.HistogramVec
	dropped           prometheus.Counter
}

func (s *Server) registerMetrics() {
	add := promauto.With(s.core.Metrics())
	s.metrics = metrics{
		requests: add.NewCounterVec(prometheus.CounterOpts{Name: "roost_http_requests_total", Help: "Requests answered."}, []string{"route", "code"}),
		latency:  add.NewHistogramVec(prometheus.HistogramOpts{Name: "roost_http_request_duration_seconds", Help: "Time from a request's headers to its answer.", Buckets: core.LatencyBuckets}, []string{"route"}),
		reloads:  add.NewCounterVec(prometheus.CounterOpts{Name: "roost_reloads_total", Help: "Reloads of the checkpoints and the certificate."}, []string{"outcome"}),
		dropped:  add.NewCounter(prometheus.CounterOpts{Name: "roost_stream_dropped_total", Help: "Websocket clients dropped for being slow."}),
	}
	// A series that starts at zero shows its first rise in a rate.
	s.metrics.reloads.WithLabelValues("ok")
	s.metrics.reloads.WithLabelValues("failed")
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "roost_stream_clients", Help: "Open websockets."}, func() float64 { return float64(len(s.clients)) })
}

func (m *metrics) measure(path string, next http.Handler) http.Handler {
	route := prometheus.Labels{"route": path}
	return promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(route), promhttp.InstrumentHandlerDuration(m.latency.MustCurryWith(route), next))
}

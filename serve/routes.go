package serve

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

//go:embed openapi.json
var openAPI []byte

type route struct {
	method, path string
	public       bool // needs no token
	handle       http.HandlerFunc
}

// routes lists the API, all of which openapi.json describes. Streams end with ctx.
func (s *Server) routes(ctx context.Context) []route {
	return []route{
		{"GET", "/{$}", true, s.dashboard},
		{"GET", "/healthz", true, func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, plainText, []byte("ok\n")) }},
		{"GET", "/readyz", true, s.ready},
		{"GET", "/v1/openapi.json", true, func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, jsonText, openAPI) }},
		{"GET", "/metrics", false, promhttp.HandlerFor(s.core.Metrics(), promhttp.HandlerOpts{}).ServeHTTP},
		{"POST", "/v1/decide", false, s.limited(s.decide)},
		{"POST", "/v1/nodes/{node}/report", false, s.limited(s.report)},
		{"GET", "/v1/jobs/{job...}", false, s.limited(s.job)},
		{"GET", "/v1/queue", false, s.limited(s.queue)},
		{"GET", "/v1/trace", false, s.limited(s.trace)},
		{"GET", "/v1/cluster", false, s.limited(s.cluster)},
		{"GET", "/v1/shadow", false, s.limited(s.shadow)},
		{"GET", streamPath, false, func(w http.ResponseWriter, r *http.Request) { s.stream(ctx, w, r) }},
	}
}

func (s *Server) handler(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	for _, rt := range s.routes(ctx) {
		var h http.Handler = rt.handle
		if !rt.public {
			h = s.authorised(h)
		}
		if rt.path != streamPath {
			h = s.metrics.measure(strings.TrimSuffix(rt.path, "{$}"), h)
		}
		mux.Handle(rt.method+" "+rt.path, h)
		mux.HandleFunc(rt.path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", rt.method)
			refuse(w, http.StatusMethodNotAllowed, fmt.Errorf("method: use %s, not %s", rt.method, r.Method))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, errors.New("path: there is no such route; /v1/openapi.json lists them"))
	})
	return mux
}

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if err := s.core.Ready(); err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	reply(w, http.StatusOK, plainText, []byte("ok\n"))
}

func (s *Server) report(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r, s.config.MaxBody)
	if !ok {
		return
	}
	gpus, err := api.ReadReport(body)
	if err == nil {
		err = s.core.Report(r.PathValue("node"), gpus)
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) job(w http.ResponseWriter, r *http.Request) {
	switch report, err := s.core.Job(r.PathValue("job")); {
	case err != nil:
		s.fail(w, err)
	case report == nil:
		refuse(w, http.StatusNotFound, fmt.Errorf("job: the log holds none named %.100q", r.PathValue("job")))
	default:
		s.replyJSON(w, report)
	}
}

func (s *Server) cluster(w http.ResponseWriter, _ *http.Request) {
	if nodes := s.core.Cluster(); len(nodes) > 0 {
		s.replyJSON(w, map[string]any{"nodes": nodes})
		return
	}
	refuse(w, http.StatusNotFound, errors.New("cluster: the server has seen no node with a GPU"))
}

func (s *Server) trace(w http.ResponseWriter, _ *http.Request) {
	var text bytes.Buffer
	s.tracing.Lock()
	jobs, err := s.core.Trace()
	if err == nil {
		err = trace.Write(&text, jobs)
	}
	s.tracing.Unlock()
	if err != nil {
		s.fail(w, err)
		return
	}
	reply(w, http.StatusOK, "text/csv; charset=utf-8", text.Bytes())
}

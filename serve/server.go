// Package serve puts a policy behind HTTP, with a durable log of its decisions
// and a websocket that streams them. [Replay] drives such a server from the gym.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/core"
)

const (
	// readTimeout is for a whole request, and writeTimeout for an answer once it is
	// ready. The default limit of 16 MiB takes nearly that long at 5 Mbit/s.
	readTimeout  = 30 * time.Second
	writeTimeout = 30 * time.Second
	// shutdownTimeout is for the requests in flight. It leaves time to close the log
	// within the 30 s that Kubernetes gives a pod.
	shutdownTimeout = 10 * time.Second
)

// A Server answers the routes of the API.
type Server struct {
	config      Config
	core        *core.Core
	listener    net.Listener
	certificate atomic.Pointer[tls.Certificate]
	metrics     metrics
	page        []byte // the dashboard

	requests chan struct{} // one for each in flight
	memory   *memory       // that those share
	clients  chan struct{} // one for each open stream
	tracing  sync.Mutex    // a trace may be large, so one is built at a time

	reloading sync.Mutex
	loaded    stamps        // of the files, when they were last read
	reloaded  chan struct{} // tells the replay
}

// New checks the configuration, opens the log and listens. Connections wait
// until [Server.Serve] is called. The caller must call [Server.Close].
func New(config Config) (*Server, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	if config.Token == "" && !address.IP.IsLoopback() {
		return nil, fmt.Errorf("listen: %q is not a loopback address, so it needs a token: give --token-file or ROOST_TOKEN", config.Listen)
	}
	loaded := config.stamps()
	if config.Agent.Checkpoint == nil { // or each request would read it anew
		config.Agent.Checkpoint, err = loadCheckpoint(config.CheckpointFile)
		if err != nil {
			return nil, err
		}
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Demo && config.Data != "" {
		config.Log.Warn("the demo keeps a temporary log, and leaves this one alone", "data", config.Data)
		config.Data = ""
	}
	s := &Server{
		config: config, loaded: loaded, reloaded: make(chan struct{}, 1),
		requests: make(chan struct{}, config.MaxRequests), clients: make(chan struct{}, config.MaxClients), memory: newMemory(config.RequestMemory),
	}
	if err := s.loadCertificate(); err != nil {
		return nil, err
	}
	s.page, err = config.page()
	if err != nil {
		return nil, err
	}
	s.core, err = core.New(core.Config{
		Policy: config.Policy, NewPolicy: config.NewPolicy, Agent: config.Agent, CheckpointName: fileName(config.CheckpointFile),
		Profile: cmp.Or(config.Profile, profile.Builtin()), Rules: config.Rules,
		TimeLimit: config.TimeLimit, ReportTTL: config.ReportTTL, Data: config.Data, LogSize: config.LogSize, Log: config.Log,
	})
	if err != nil {
		return nil, err
	}
	err = s.loadCandidate()
	if err == nil {
		s.listener, err = net.ListenTCP("tcp", address)
	}
	if err != nil {
		return nil, errors.Join(err, s.core.Close())
	}
	s.registerMetrics()
	return s, nil
}

// URL returns where the server listens, such as http://127.0.0.1:8080.
func (s *Server) URL() string {
	if s.config.TLSCert != "" {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Core returns the server without its transport. Its type is internal, and may change.
//
// Deprecated: It only exposes machinery, for Roost's own back ends. Use the
// HTTP API, or package kube or slurm.
func (s *Server) Core() *core.Core { return s.core }

// Serve answers until ctx ends. It then lets the requests in flight finish,
// closes the streams, and returns nil.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := &http.Server{
		Handler:     s.handler(ctx),
		ReadTimeout: readTimeout, ReadHeaderTimeout: readTimeout / 3, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
	}
	listener := s.listener
	if s.config.TLSCert != "" {
		listener = tls.NewListener(listener, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
		})
	}
	s.config.Log.Info("serving", "url", s.URL(), "policy", s.config.Policy, "checkpoint", s.core.Setup().Roost.Checkpoint, "data", s.config.Data)
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(listener) }()
	var background sync.WaitGroup
	defer func() { stop(); background.Wait() }() // they write to the log
	background.Go(func() { s.watch(ctx) })
	background.Go(func() { s.replayAll(ctx) })
	if s.config.Demo {
		background.Go(func() {
			if err := s.demo(ctx); err != nil {
				failed <- fmt.Errorf("demo: %w", err)
			}
		})
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		s.config.Log.Warn("requests were cut off", "after", shutdownTimeout)
		server.Close()
	}
	for range cap(s.clients) { // Shutdown does not wait for websockets
		s.clients <- struct{}{}
	}
	s.config.Log.Info("stopped")
	return nil
}

// Close stops listening and closes the log. Call it once Serve has returned.
func (s *Server) Close() error {
	s.listener.Close()
	return s.core.Close()
}

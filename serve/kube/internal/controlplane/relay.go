//go:build kube

package controlplane

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// A Relay stands between a client and the API server, to make the faults of a
// network: watches that lag, calls that hang, and writes that fail. The client's own token
// passes through, so its rights are unchanged.
type Relay struct {
	// Lagging holds back everything that watches report.
	Lagging atomic.Bool
	// LeasesHang leaves every call about a Lease unanswered.
	LeasesHang atomic.Bool

	server *httptest.Server
	mu     sync.Mutex
	writes []string
	refuse func(path, body string) bool
}

// NewRelay starts a relay to the plane's API server.
func (p *Plane) NewRelay() (*Relay, error) {
	target, err := url.Parse(p.Admin.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(p.Admin))
	if err != nil {
		return nil, err
	}
	r, quiet := new(Relay), log.New(io.Discard, "", 0)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = transport, -1, quiet
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Query().Has("watch") {
			response.Body = laggingBody{response.Body, &r.Lagging}
		}
		return nil
	}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet && r.refuses(request) {
			http.Error(w, "refused by the test", http.StatusServiceUnavailable)
			return
		}
		if r.LeasesHang.Load() && strings.Contains(request.URL.Path, "/leases") {
			<-request.Context().Done()
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	r.server.Config.ErrorLog = quiet
	r.server.StartTLS()
	return r, nil
}

// Config returns how to reach the API server through the relay.
func (r *Relay) Config(token string) *rest.Config {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw})
	return &rest.Config{Host: r.server.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

// Refuse fails the writes that the function picks. Nil lets all pass.
func (r *Relay) Refuse(pick func(path, body string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = pick
}

// Writes returns the method and path of every request so far that was not a read.
func (r *Relay) Writes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]string(nil), r.writes...)
}

// Close stops the relay.
func (r *Relay) Close() {
	r.Lagging.Store(false)
	r.server.CloseClientConnections()
	r.server.Close()
}

func (r *Relay) refuses(request *http.Request) bool {
	body, err := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes = append(r.writes, request.Method+" "+request.URL.Path)
	return err != nil || r.refuse != nil && r.refuse(request.URL.Path, string(body))
}

type laggingBody struct {
	io.ReadCloser
	lagging *atomic.Bool
}

func (b laggingBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	for b.lagging.Load() {
		time.Sleep(20 * time.Millisecond)
	}
	return n, err
}

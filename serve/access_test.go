package serve

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/roost/roost/agent"
)

func TestBadConfigurations(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"needs a token": func(c *Config) { c.Listen, c.Policy = ":0", "" }, // with no policy it can never listen
		"listen: ":      func(c *Config) { c.Listen = "8080" },
		"policy: ":      func(c *Config) { c.Policy = "best" },
		"max-wait: ":    func(c *Config) { c.Rules.MaxWait = -1 },
		"time-limit: ":  func(c *Config) { c.TimeLimit = -1 },
		"log-size: ":    func(c *Config) { c.LogSize = 1 },
		"give both":     func(c *Config) { c.TLSKey = "key.pem" },
		"allow-origin":  func(c *Config) { c.Origins = []string{"ops.example"} },
	} {
		config := DefaultConfig()
		config.Listen = "127.0.0.1:0"
		change(&config)
		s, err := New(config)
		if err == nil {
			s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTokenGuardsAllButProbesAndTheDescription(t *testing.T) {
	const token = "se/cr+et?="
	s := start(t, func(c *Config) { c.Token = token })
	for _, rt := range s.routes(t.Context()) {
		route := rt.method + " " + strings.TrimSuffix(rt.path, "{$}")
		if open := route == "GET /" || strings.HasSuffix(route, "z") || strings.HasSuffix(route, ".json"); open {
			s.expect(200, "", route, "")
			continue
		}
		s.expect(401, "authorization: ", route, "")
		s.expect(401, "authorization: ", route, "", "Authorization", "Bearer wrong")
	}
	s.expect(200, "", "GET /metrics", "", "Authorization", "Bearer "+token, "Host", "roost.example")

	browser := websocket.Dialer{Subprotocols: []string{"roost", "bearer." + base64.RawURLEncoding.EncodeToString([]byte(token))}}
	socket, status := s.dial(&browser, "", nil)
	if status != 101 || socket.Subprotocol() != "roost" {
		t.Errorf("a browser with the token got status %d", status)
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := start(t, func(c *Config) { c.Origins = []string{"https://ops.example"} })
	for origin, want := range map[string]int{s.URL(): 101, "https://ops.example": 101, "https://other.example": 403, "null": 403} {
		if _, status := s.dial(&websocket.Dialer{}, "", http.Header{"Origin": {origin}}); status != want {
			t.Errorf("a stream for %s: got %d, want %d", origin, status, want)
		}
	}
	s.expect(403, "origin: ", "POST /v1/decide", snapshot("1", "", ""), "Origin", "https://other.example")
	s.expect(403, "host: ", "GET /v1/trace", "", "Host", "other.example")
}

// begin sends the headers of a request to decide, and no body yet.
func (s *live) begin(length int, headers string) (io.Writer, func() string) {
	conn, err := net.Dial("tcp", s.listener.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /v1/decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n", length, headers)
	answers := bufio.NewReader(conn)
	return conn, func() string {
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			s.t.Fatal(err)
		}
		defer response.Body.Close()
		return response.Status
	}
}

func TestLimitsAnswerWithoutTheBodyAndShutdownWaits(t *testing.T) {
	s := start(t, func(c *Config) { c.MaxBody, c.MaxRequests, c.MaxClients = 1000, 1, 1 })
	if _, status := s.begin(1001, ""); status() != "413 Request Entity Too Large" {
		t.Error("a long body was not refused")
	}
	unannounced, err := s.client.Post(s.URL()+"/v1/decide", jsonText, io.MultiReader(strings.NewReader(strings.Repeat(" ", 2000))))
	if err != nil {
		t.Fatal(err)
	}
	unannounced.Body.Close()
	if unannounced.StatusCode != 413 {
		t.Errorf("a long body of unstated length got %s", unannounced.Status)
	}
	s.follow("")
	if _, status := s.dial(&websocket.Dialer{}, "", nil); status != 429 {
		t.Errorf("a second stream got %d", status)
	}

	body := snapshot("10", old, small)
	first, firstStatus := s.begin(len(body), "Expect: 100-continue\r\n")
	if got := firstStatus(); got != "100 Continue" {
		t.Fatalf("the first request got %s", got)
	}
	if _, status := s.begin(len(body), ""); status() != "429 Too Many Requests" {
		t.Error("a second request was let in")
	}
	s.expect(200, "ok", "GET /healthz", "")

	go s.stop()
	eventually(t, "the server stops listening", func() bool {
		conn, err := net.Dial("tcp", s.listener.Addr().String())
		return err != nil || conn.Close() != nil
	})
	fmt.Fprint(first, body)
	if got := firstStatus(); got != "200 OK" {
		t.Errorf("the request in flight at shutdown got %s", got)
	}
}

// certify writes a new certificate for loopback and its key, and returns a pool that trusts it.
func certify(t *testing.T, path string) *x509.CertPool {
	public, private, errKey := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, errCertificate := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, errMarshal := x509.MarshalPKCS8PrivateKey(private)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := errors.Join(errKey, errCertificate, errMarshal, os.WriteFile(path, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return pool
}

func TestTLSWithARenewedCertificate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tls.pem")
	certify(t, path)
	s := start(t, func(c *Config) { c.TLSCert, c.TLSKey, c.Token = path, path, "token" })
	renewed := certify(t, path)
	replay, gym := Replay{Server: s.URL(), Token: "token", Authorities: renewed}, generated(5, nil)
	if _, err := replay.Play(t.Context(), gym, 1); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("before the reload: %v", err)
	}
	if err := s.Reload(func() (agent.Options, error) { return agent.DefaultOptions(), nil }); err != nil {
		t.Fatal(err)
	}
	if _, err := replay.Play(t.Context(), gym, 1); err != nil {
		t.Errorf("after the reload: %v", err)
	}
	socket, _ := s.dial(&websocket.Dialer{TLSClientConfig: &tls.Config{RootCAs: renewed}}, "", http.Header{"Authorization": {"Bearer token"}})
	if state := (follower{t, socket}).next(); state.Type != "state" {
		t.Errorf("the stream began with %s", state.text)
	}
}

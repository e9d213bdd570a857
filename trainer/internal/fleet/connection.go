// Package fleet joins a learner to workers on other machines, over NATS JetStream.
//
// The learner's [Hub] keeps four things on the server, all in memory: an
// announcement of the run and the latest weights, in a key-value bucket; the
// episodes, in an object store; and a short queue of the workers' updates. The
// learner alone holds state that matters. It puts back whatever a server loses,
// and workers only ever ask for the latest, so neither has anything to replay.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout bounds a connection attempt, and each request but those for episodes. It outlasts a
	// busy server's pause, and leaves room for several tries within Wait.
	requestTimeout = 5 * time.Second
	// transferTimeout bounds one attempt to send or fetch the episodes, which are megabytes where other
	// requests are kilobytes.
	transferTimeout = time.Minute
	// beat is how often the learner renews its announcement, and workers read it: twice within the
	// shortest Wait, so that a living learner is not taken for lost.
	beat = 500 * time.Millisecond

	runKey, weightsKey, episodesObject = "run", "weights", "episodes"
)

// A Server says where the learner and its workers meet. The trainer package
// documents the fields.
type Server struct {
	URL, Run                   string
	Credentials, CA, Cert, Key string
	Wait                       time.Duration
}

var runName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (s *Server) validate() error {
	switch {
	case !runName.MatchString(s.Run):
		return fmt.Errorf("nats-run: %q is not 1 to 64 letters, digits, - and _", s.Run)
	case s.Wait < 2*beat:
		return fmt.Errorf("nats-wait: %v is below %v", s.Wait, 2*beat)
	case (s.Cert == "") != (s.Key == ""):
		return errors.New("nats-cert and nats-key: give both or neither")
	}
	return nil
}

// The names on the server.
func (s *Server) bucket() string  { return "roost-" + s.Run }
func (s *Server) queue() string   { return "roost-" + s.Run + "-updates" }
func (s *Server) subject() string { return "roost." + s.Run + ".updates" }

// hosts returns the servers of a list of URLs, without passwords or tokens. It
// refuses a URL in which part of a password could pass for a host, and its error
// quotes nothing, unlike those of net/url.
func hosts(urls string) (string, error) {
	var found []string
	for i, text := range strings.Split(urls, ",") {
		text = strings.TrimSpace(text)
		bare := !strings.Contains(text, "://")
		if bare {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || i > 0 && bare && u.User != nil {
			return "", errors.New("nats: the URL is not nats://[USER:PASSWORD@]HOST[:PORT]; in a password, write characters such as , / ? # % as %2C %2F %3F %23 %25")
		}
		found = append(found, u.Host)
	}
	return strings.Join(found, ","), nil
}

// A connection is the learner's or a worker's. It reconnects for as long as it is open.
type connection struct {
	Server
	hosts string // for messages, in which the URL must never appear
	nats  *nats.Conn
	js    jetstream.JetStream
	log   *log.Logger

	mu     sync.Mutex
	warned map[string]bool
}

func dial(ctx context.Context, s Server, role string, logger *log.Logger) (c *connection, err error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	c = &connection{Server: s, log: logger, warned: map[string]bool{}}
	c.hosts, err = hosts(s.URL)
	if err != nil {
		return nil, err
	}
	c.nats, err = nats.Connect(s.URL, c.options(role)...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the NATS server at %s: %w", c.hosts, err)
	}
	c.js, err = jetstream.New(c.nats, jetstream.WithDefaultTimeout(requestTimeout))
	if err == nil {
		_, err = c.js.AccountInfo(ctx)
	}
	if err != nil {
		c.nats.Close()
		return nil, fmt.Errorf("the NATS server at %s offers no JetStream (it needs --jetstream, and this account the right to use it): %w", c.hosts, err)
	}
	return c, nil
}

func (c *connection) options(role string) []nats.Option {
	options := []nats.Option{
		nats.Name("roost " + role), nats.Timeout(requestTimeout), nats.FlusherTimeout(requestTimeout),
		nats.PingInterval(2 * requestTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(beat),
		nats.ReconnectBufSize(-1), // what waited for a reconnection would be stale
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(*nats.Conn, error) {
			c.log.Printf("lost the NATS server at %s; trying again for %v", c.hosts, c.Wait)
		}),
		nats.ReconnectHandler(func(*nats.Conn) { c.log.Printf("the NATS server at %s is back", c.hosts) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.warn(err) }),
	}
	if c.Credentials != "" {
		options = append(options, nats.UserCredentials(c.Credentials))
	}
	if c.CA != "" {
		options = append(options, nats.RootCAs(c.CA))
	}
	if c.Cert != "" {
		options = append(options, nats.ClientCert(c.Cert, c.Key))
	}
	return options
}

// warn logs each of the first few different problems once, so that a faulty peer cannot flood the log.
func (c *connection) warn(problem error) {
	// Room for every kind of problem, and still one screen.
	const most = 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if text := problem.Error(); !c.warned[text] && len(c.warned) < most {
		c.warned[text] = true
		c.log.Print("warning: ", text)
	}
}

// unreachable is the error for a server that has failed for all of Wait.
func (c *connection) unreachable(cause error) error {
	switch {
	case !c.nats.IsConnected():
		return fmt.Errorf("the NATS server at %s has been unreachable for %v", c.hosts, c.Wait)
	case errors.Is(cause, context.DeadlineExceeded):
		return fmt.Errorf("the NATS server at %s has not answered for %v: it is stalled or cut off, or in a cluster a server that holds the run is down", c.hosts, c.Wait)
	}
	return fmt.Errorf("the NATS server at %s has failed for %v: %w", c.hosts, c.Wait, cause)
}

// readRun returns the announcement as it is stored, or nil if there is none.
func (c *connection) readRun(ctx context.Context) ([]byte, error) {
	var entry jetstream.KeyValueEntry
	bucket, err := c.js.KeyValue(ctx, c.bucket())
	if err == nil {
		entry, err = bucket.Get(ctx, runKey)
	}
	switch {
	case errors.Is(err, jetstream.ErrBucketNotFound), errors.Is(err, jetstream.ErrKeyNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return entry.Value(), nil
}

// pause waits, and fails if the context ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/gorilla/websocket"

	"github.com/roost/roost/serve/internal/journal"
)

// Each client reads the log at its own pace, with nothing but a seq to its
// name. So a decision never waits for one, and a slow one holds no backlog.

const (
	streamPath = "/v1/stream"

	// stallTimeout is how long a client may take over one write. It outlasts a few
	// lost packets, and soon frees the place of a client that has stopped reading.
	stallTimeout = 5 * time.Second
	// pingInterval lets a client miss two pings within the minute after which
	// proxies commonly close an idle connection.
	pingInterval = 20 * time.Second
	// writeBytes is about how much is gathered into one write: dozens of events for
	// one system call, and 32 MiB if a thousand clients write at once.
	writeBytes = 32 << 10
	// writePause follows catching up, so that a burst is one write. It is too short
	// for someone who watches the dashboard to notice.
	writePause = 50 * time.Millisecond
)

func (s *Server) stream(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	resumes := r.URL.Query().Has("after")
	after, err := strconv.ParseUint(r.URL.Query().Get("after"), 10, 64)
	if resumes && err != nil {
		refuse(w, http.StatusBadRequest, fmt.Errorf("after: %.40q is not the seq of an event", r.URL.Query().Get("after")))
		return
	}
	if !admit(w, s.clients, "streams") {
		return
	}
	defer func() { <-s.clients }()

	// The state is taken first, so that whatever follows the handshake is an event.
	var state []byte
	_, err = s.core.Journal().Events(after, func([]byte) bool { return false })
	if !resumes || err != nil {
		state, after, err = s.core.State(resumes)
		if err != nil {
			s.fail(w, err)
			return
		}
	}
	upgrader := websocket.Upgrader{
		HandshakeTimeout: stallTimeout, ReadBufferSize: 256, Subprotocols: []string{streamProtocol}, CheckOrigin: s.allowsOrigin,
		Error: func(w http.ResponseWriter, _ *http.Request, status int, err error) { refuse(w, status, err) },
	}
	hijacker := &corkingHijacker{ResponseWriter: w}
	socket, err := upgrader.Upgrade(hijacker, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	c := client{socket, hijacker.conn, s.core.Journal()}
	if err := c.follow(ctx, state, after); errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, journal.ErrGap) {
		s.metrics.dropped.Inc()
		s.config.Log.Warn("dropped a slow client", "address", r.RemoteAddr, "error", err)
	}
}

type client struct {
	socket *websocket.Conn
	conn   *corkedConn
	log    *journal.Journal
}

// follow sends the state, if any, and then the events after a seq until the
// client leaves or ctx ends.
func (c *client) follow(ctx context.Context, state []byte, after uint64) error {
	if state != nil {
		if err := c.conn.cork(func() error { return c.socket.WriteMessage(websocket.TextMessage, state) }); err != nil {
			return err
		}
	}
	left := make(chan error, 1)
	go func() { left <- c.listen() }()
	ping := time.NewTicker(pingInterval)
	defer ping.Stop()
	for err := error(nil); ; {
		last, grown := c.log.Last()
		for err == nil && after < last && ctx.Err() == nil {
			after, err = c.send(after)
		}
		if err != nil {
			return err
		}
		time.Sleep(writePause)
		select {
		case <-grown:
		case <-ping.C:
			err = c.socket.WriteControl(websocket.PingMessage, nil, time.Now().Add(stallTimeout))
		case err := <-left:
			return err
		case <-ctx.Done():
			goodbye := websocket.FormatCloseMessage(websocket.CloseGoingAway, "the server is stopping")
			return c.socket.WriteControl(websocket.CloseMessage, goodbye, time.Now().Add(time.Second))
		}
	}
}

// send makes one write of the events after a seq, and returns that of the last.
func (c *client) send(after uint64) (uint64, error) {
	err := c.conn.cork(func() error {
		var errRead, errWrite error
		size := 0
		after, errRead = c.log.Events(after, func(event []byte) bool {
			errWrite, size = c.socket.WriteMessage(websocket.TextMessage, event), size+len(event)
			return errWrite == nil && size < writeBytes
		})
		return errors.Join(errRead, errWrite)
	})
	return after, err
}

// listen reads until the client leaves or stops answering pings. Clients have
// nothing to say, so their messages are dropped.
func (c *client) listen() error {
	alive := func(string) error { return c.socket.SetReadDeadline(time.Now().Add(3 * pingInterval)) }
	c.socket.SetReadLimit(1 << 10)
	c.socket.SetPongHandler(alive)
	err := alive("")
	for err == nil {
		_, _, err = c.socket.NextReader()
	}
	return err
}

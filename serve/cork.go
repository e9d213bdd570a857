package serve

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"time"
)

// A corkedConn can gather writes in memory. That makes one system call of many
// events, and keeps the network out of the log's read transactions.
type corkedConn struct {
	net.Conn
	mu       sync.Mutex // answers to pings are written by the reader
	gathered *[]byte    // nil unless corked
}

var corkBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *corkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered == nil {
		return c.Conn.Write(p)
	}
	*c.gathered = append(*c.gathered, p...)
	return len(p), nil
}

// cork sends all that write writes as one.
func (c *corkedConn) cork(write func() error) error {
	buffer := corkBuffers.Get().(*[]byte)
	defer corkBuffers.Put(buffer)
	c.mu.Lock()
	*buffer, c.gathered = (*buffer)[:0], buffer
	c.mu.Unlock()
	err := write()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered = nil
	if err != nil {
		return err
	}
	if err := c.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return err
	}
	_, err = c.Conn.Write(*buffer)
	return err
}

type corkingHijacker struct {
	http.ResponseWriter
	conn *corkedConn
}

func (h *corkingHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	h.conn = &corkedConn{Conn: conn}
	return h.conn, buffered, err
}

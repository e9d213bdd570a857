package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// readBody returns a request's body, or else refuses it.
func readBody(w http.ResponseWriter, r *http.Request, most int64) (body []byte, ok bool) {
	var text bytes.Buffer
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= most {
		text.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
		_, err = text.ReadFrom(http.MaxBytesReader(w, r.Body, most))
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("body: it passes the limit of %d bytes", most))
	} else if err != nil {
		refuse(w, http.StatusBadRequest, fmt.Errorf("body: %w", err))
	}
	return text.Bytes(), err == nil
}

const (
	plainText = "text/plain; charset=utf-8"
	jsonText  = "application/json"
)

func reply(w http.ResponseWriter, status int, contentType string, body []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // fails only if the write will
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}

func (s *Server) replyJSON(w http.ResponseWriter, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		s.fail(w, err)
		return
	}
	reply(w, http.StatusOK, jsonText, append(body, '\n'))
}

func refuse(w http.ResponseWriter, status int, err error) {
	body, _ := json.Marshal(map[string]string{"error": err.Error()}) // text always encodes
	reply(w, status, jsonText, append(body, '\n'))
}

// fail answers for a fault that is the server's.
func (s *Server) fail(w http.ResponseWriter, err error) {
	s.config.Log.Error("a request failed", "error", err)
	refuse(w, http.StatusServiceUnavailable, err)
}

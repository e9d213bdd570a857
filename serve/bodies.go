package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// readBody reads a request with read, or else refuses it.
func readBody[T any](w http.ResponseWriter, r *http.Request, most int64, read func(io.Reader) (T, error)) (value T, ok bool) {
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= most {
		body := http.MaxBytesReader(w, r.Body, most)
		value, err = read(body)
		if err != nil {
			// A client may not read the answer until it has sent everything.
			if _, rest := io.Copy(io.Discard, body); rest != nil {
				err = rest
			}
		}
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("body: it passes the limit of %d bytes", most))
	} else if err != nil {
		refuse(w, http.StatusBadRequest, err)
	}
	return value, err == nil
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

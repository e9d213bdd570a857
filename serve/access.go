package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gorilla/websocket"
)

// A browser cannot set a websocket's headers, and a URL ends up in logs. So it
// offers the subprotocols "roost" and "bearer." + the token in base64url.
const (
	streamProtocol = "roost"
	tokenProtocol  = "bearer."
)

// authorised lets a request through if it has the token, where there is one,
// and does not come from another site's page.
func (s *Server) authorised(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(s.config.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch got := sha256.Sum256([]byte(tokenOf(r))); {
		case s.config.Token != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, errors.New("authorization: give the server's token, as in \"Authorization: Bearer TOKEN\""))
		case s.config.Token == "" && !isLoopback(r.Host): // a page whose own name was pointed at this machine
			refuse(w, http.StatusForbidden, fmt.Errorf("host: %.100q is not loopback, which is all that a server with no token answers", r.Host))
		case !s.allowsOrigin(r):
			refuse(w, http.StatusForbidden, fmt.Errorf("origin: %.100q is not the server's own, nor given in --allow-origin", r.Header.Get("Origin")))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	for _, protocol := range websocket.Subprotocols(r) {
		if encoded, is := strings.CutPrefix(protocol, tokenProtocol); is {
			if token, err := base64.RawURLEncoding.DecodeString(encoded); err == nil {
				return string(token)
			}
		}
	}
	return ""
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// allowsOrigin is true without an Origin, since only browsers need send one.
func (s *Server) allowsOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || strings.EqualFold(host, r.Host) ||
		slices.ContainsFunc(s.config.Origins, func(allowed string) bool { return strings.EqualFold(allowed, origin) })
}

func (s *Server) limited(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if admit(w, s.requests, "requests in flight") {
			defer func() { <-s.requests }()
			next(w, r)
		}
	}
}

// admit takes one of the places, or refuses at once.
func admit(w http.ResponseWriter, places chan<- struct{}, what string) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Connection", "close") // or the answer would wait for the unread body
		refuse(w, http.StatusTooManyRequests, fmt.Errorf("the server is at its limit of %d %s", cap(places), what))
		return false
	}
}

package serve

import (
	"net/http"

	"github.com/roost/roost/serve/internal/dashboard"
)

// dashboard needs no token: the page holds nothing of the cluster, and asks for it.
func (s *Server) dashboard(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'") // the rest of the policy is in the page
	reply(w, http.StatusOK, "text/html; charset=utf-8", s.page)
}

func (c *Config) page() ([]byte, error) {
	return dashboard.Page(dashboard.Settings{NeedsToken: c.Token != "", Demo: c.Demo})
}

package serve

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/roost/roost/env"
)

// mostListed keeps an answer to a few MB.
const mostListed = 10_000

func (s *Server) queue(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	most, err := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if err != nil || most < 0 || most > mostListed {
		refuse(w, http.StatusBadRequest, fmt.Errorf("limit: %.40q is not a whole number from 0 to %d", query.Get("limit"), mostListed))
		return
	}
	at, err := strconv.ParseFloat(cmp.Or(query.Get("at"), fmt.Sprint(-env.MaxTime)), 64)
	if err != nil || !(math.Abs(at) <= env.MaxTime) {
		refuse(w, http.StatusBadRequest, fmt.Errorf("at: %.40q is not a time in seconds", query.Get("at")))
		return
	}
	s.replyJSON(w, s.core.Queue(query.Get("find"), most, at))
}

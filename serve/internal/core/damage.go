package core

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/journal"
)

// sound is the log's [journal.Check]. It must pass what a later version has written, which is
// refused by name and not thrown away.
func sound(table journal.Table, key string, value []byte) bool {
	switch {
	case table != journal.Values, strings.HasPrefix(key, machinePrefix):
		return json.Valid(value)
	case strings.HasPrefix(key, poolPrefix):
		return !bytes.Contains(value, []byte{0})
	case strings.HasPrefix(key, learnedPrefix+"1/"):
		_, err := env.NewLearner(map[string][]byte{strings.TrimPrefix(key, learnedPrefix): value})
		return err == nil
	}
	return true
}

// noteSalvage tells of a log that was rebuilt, and has replays begin anew, as jobs may be missing.
func (c *Core) noteSalvage() error {
	s := c.journal.Salvage()
	if s == nil {
		return nil
	}
	c.metrics.salvaged.Set(1)
	c.config.Log.Error("the decision log is damaged; carrying on with what could be read", "damaged_file", s.Aside, "events_kept", s.Events, "jobs_kept", s.Jobs)
	return c.write(func(e *edit) {
		c.view.Since = nil
		c.view.count(slices.Collect(maps.Values(c.view.jobs)))
		e.store(journal.Cluster, summaryKey, c.view.summary)
	})
}

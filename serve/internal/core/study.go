package core

import "github.com/roost/roost/env"

// studiedKey is among the stored values once a log has been studied.
const studiedKey = "studied"

// Study learns run times from the jobs that a cluster ran before the server came, and returns how
// many it used. So that none counts twice, read is not called once a study is stored.
func (c *Core) Study(nodes []env.Node, read func() ([]env.Job, error)) (learned int, err error) {
	if done, err := c.Values(studiedKey); err != nil || len(done) > 0 {
		return 0, err
	}
	cluster, err := env.NewCluster(nodes, c.config.Profile)
	if err != nil {
		return 0, err
	}
	jobs, err := read()
	if err != nil {
		return 0, err
	}
	c.learning.mu.Lock()
	learned = c.learning.real.Study(cluster, jobs)
	c.learning.mu.Unlock()
	return learned, c.write(func(e *edit) {
		e.putLearned(c.learning.changes())
		e.putValues(map[string][]byte{studiedKey: []byte("1")})
	})
}

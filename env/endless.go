package env

import (
	"slices"
)

// An endlessJob runs in a snapshot, and is never expected to end. Policies are not shown it:
// to them its GPUs are unavailable, so none waits for it and the guard drains no node of it.
type endlessJob struct {
	request *Request
	stated  RunningJob
}

// setAside takes a running job's GPUs and resources off a cluster that no state has yet.
func (c *Cluster) setAside(r *Request, job *RunningJob) error {
	gpus, err := c.ParseGPUs(job.On)
	if err != nil {
		return err
	}
	if err := (admission{&running{cluster: c}}).checkList(r, gpus); err != nil {
		return err
	}
	if c.endless == nil {
		c.stated = slices.Clone(c.nodes)
		for i := range c.nodes {
			c.nodes[i] = c.nodes[i].clone()
		}
	}
	c.endless = append(c.endless, endlessJob{r, *job})
	for _, g := range gpus {
		node := &c.nodes[c.NodeOf(g)]
		index := int(g) - c.layout.FirstGPU[c.NodeOf(g)]
		if at, listed := slices.BinarySearch(node.Unavailable, index); !listed {
			node.Unavailable = slices.Insert(node.Unavailable, at, index)
		}
		for name, amount := range node.Resources {
			node.Resources[name] = max(amount-r.need(name), 0)
		}
	}
	return nil
}

// EndlessOn returns how many of a node's unavailable GPUs are so only because [Job.Endless] jobs hold them.
func (c *Cluster) EndlessOn(node int) int {
	if c.endless == nil {
		return 0
	}
	return len(c.nodes[node].Unavailable) - len(c.stated[node].Unavailable)
}

// whyTooLarge is the refusal of a job that would not fit even if every job that ends had ended.
func (u *running) whyTooLarge(r *Request) error {
	for t := range u.cluster.types {
		for _, node := range r.nodesOf(t) {
			if r.Accepts(node) && u.available(node)+u.cluster.EndlessOn(node) < u.cluster.installed(node) {
				return errTooLarge
			}
		}
	}
	return errEndless
}

package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/roost/roost/serve/internal/api"
)

// maxAccounts bounds the series of accounts, whose names come from users. Those that hold and
// want the fewest GPUs are summed under otherAccounts.
const (
	maxAccounts   = 200
	otherAccounts = "(others)"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	policyInfo = describe("roost_policy_info", "1 for the policy that decides, and for any candidate.", "role", "policy", "checkpoint", "id")

	accountGPUs    = describe("roost_account_gpus", "GPUs that an account's jobs hold.", "account")
	accountWanted  = describe("roost_account_gpus_waiting", "GPUs that an account's waiting jobs ask for.", "account")
	accountRunning = describe("roost_account_jobs_running", "An account's jobs that hold GPUs.", "account")
	accountWaiting = describe("roost_account_jobs_waiting", "An account's jobs in the queue.", "account")
	accountWait    = describe("roost_account_longest_wait_seconds", "The longest that one of an account's waiting jobs has waited.", "account")
	accountShare   = describe("roost_account_share_gpus", "An account's fair share, among those that have a job.", "account")
	accountQuota   = describe("roost_account_quota_gpus", "The most that an account may hold.", "account")

	shadowSpan      = describe("roost_shadow_span_seconds", "The time that the latest replay covers.")
	shadowJobs      = describe("roost_shadow_jobs", "Jobs that the latest replay compares.")
	shadowLeftOut   = describe("roost_shadow_jobs_left_out", "Jobs that the latest replay leaves out.")
	shadowWait      = describe("roost_shadow_wait_seconds", "The jobs' summed wait, as it was and as replayed.", "scheduler")
	shadowSpent     = describe("roost_shadow_spent_seconds", "The jobs' summed time waiting and running.", "scheduler")
	shadowLongest   = describe("roost_shadow_longest_wait_seconds", "The longest wait of one job.", "scheduler")
	shadowMet       = describe("roost_shadow_deadlines_met", "Deadlines met, of those whose outcome is known.", "scheduler")
	shadowMissed    = describe("roost_shadow_deadlines_missed", "Deadlines missed, of those whose outcome is known.", "scheduler")
	shadowSaved     = describe("roost_shadow_wait_saved_seconds", "The real summed wait less the replayed one. Below 0, Roost does worse.", "scheduler")
	shadowGain      = describe("roost_shadow_jobs_gaining", "Jobs that wait less than they really did.", "scheduler")
	shadowLose      = describe("roost_shadow_jobs_losing", "Jobs that wait more than they really did.", "scheduler")
	shadowByAccount = describe("roost_shadow_account_wait_saved_seconds", "Waiting saved, for the accounts that gain and lose most.", "scheduler", "account")
)

// A collector gives the metrics whose series come and go.
type collector struct{ *Core }

type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err == nil { // an account whose name is not UTF-8 must not fail the scrape
		g <- metric
	}
}

// Describe names nothing, which leaves the series free to change.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	g := gauges(out)
	active := c.active.Load()
	named := cmp.Or(active.Checkpoint, new(api.Checkpoint))
	g.set(policyInfo, 1, "active", active.Policy, named.Name, named.ID)
	if candidate := c.candidate.Load(); candidate != nil {
		g.set(policyInfo, 1, "candidate", candidate.Policy, candidate.Checkpoint.Name, candidate.Checkpoint.ID)
	}
	c.collectAccounts(g)
	if r := c.Replay(); r != nil && r.Actual != nil {
		collectReplay(g, r)
	}
}

type account struct{ held, wanted, running, waiting, longest, weight float64 }

func (a account) plus(b account) account {
	return account{a.held + b.held, a.wanted + b.wanted, a.running + b.running, a.waiting + b.waiting, max(a.longest, b.longest), a.weight + b.weight}
}

// accounts sums up the jobs by account, and counts the cluster's GPUs.
func (c *Core) accounts() (accounts map[string]account, gpus int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	accounts = map[string]account{}
	for _, j := range c.view.jobs {
		one := account{held: cmp.Or(j.Request.Fraction, float64(len(j.On))), running: 1}
		if j.Status == api.Waiting {
			one = account{wanted: cmp.Or(j.Request.Fraction, float64(j.GPUs)), waiting: 1, longest: c.view.Now - j.Submit - j.Held}
		}
		accounts[j.account()] = accounts[j.account()].plus(one)
	}
	return accounts, c.view.Totals.GPUs
}

func (c collector) collectAccounts(g gauges) {
	accounts, gpus := c.accounts()
	shares, weights := c.config.Rules.FairShare, 0.0
	for name, a := range accounts {
		if shares != nil {
			a.weight = cmp.Or(shares.Weights[name], 1)
			accounts[name], weights = a, weights+a.weight
		}
	}
	delete(accounts, "")
	names := slices.SortedFunc(maps.Keys(accounts), func(a, b string) int {
		return cmp.Or(cmp.Compare(accounts[b].held+accounts[b].wanted, accounts[a].held+accounts[a].wanted), cmp.Compare(a, b))
	})
	for _, name := range names[min(len(names), maxAccounts):] {
		a := accounts[name]
		delete(accounts, name)
		accounts[otherAccounts] = accounts[otherAccounts].plus(a)
	}
	for name, a := range accounts {
		g.set(accountGPUs, a.held, name)
		g.set(accountWanted, a.wanted, name)
		g.set(accountRunning, a.running, name)
		g.set(accountWaiting, a.waiting, name)
		g.set(accountWait, a.longest, name)
		if shares == nil {
			continue
		}
		g.set(accountShare, float64(gpus)*a.weight/weights, name)
		if quota, limited := shares.Quotas[name]; limited {
			g.set(accountQuota, float64(quota), name)
		}
	}
}

func collectReplay(g gauges, r *api.Replay) {
	g.set(shadowSpan, r.To-r.From)
	g.set(shadowJobs, float64(r.Jobs))
	g.set(shadowLeftOut, float64(r.LeftOut))
	for scheduler, s := range map[string]*api.Score{"actual": r.Actual, "roost": r.Roost, "candidate": r.Candidate} {
		if s == nil {
			continue
		}
		g.set(shadowWait, s.Waited, scheduler)
		g.set(shadowSpent, s.Spent, scheduler)
		g.set(shadowLongest, s.LongestWait, scheduler)
		g.set(shadowMet, float64(s.Met), scheduler)
		g.set(shadowMissed, float64(s.Late), scheduler)
		if s != r.Actual {
			g.set(shadowSaved, r.Actual.Waited-s.Waited, scheduler)
			g.set(shadowGain, float64(s.Gain), scheduler)
			g.set(shadowLose, float64(s.Lose), scheduler)
		}
	}
	for _, w := range r.Accounts {
		g.set(shadowByAccount, w.Actual-w.Roost, "roost", w.Name)
		if r.Candidate != nil {
			g.set(shadowByAccount, w.Actual-w.Candidate, "candidate", w.Name)
		}
	}
}

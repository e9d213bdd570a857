package ctl

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/roost/roost/internal/slurmtext"
)

// These are read from scontrol's text, since 22.05 has no JSON for them.

// A Site is what administrators have set up.
type Site struct {
	Partitions   map[string]*Partition
	Reservations []Reservation
}

// A Partition is a queue, with its nodes.
type Partition struct {
	Nodes map[string]bool
	// Up is false if it starts no jobs.
	Up bool
	// Tier orders partitions: the jobs of a higher one go first.
	Tier int
	// Exclusive says that each job gets whole nodes, and ExclusiveUser that users share none.
	Exclusive, ExclusiveUser bool
}

// A Reservation keeps whole nodes from other jobs, between two times.
type Reservation struct {
	Nodes      []string
	Start, End int64
	// Magnetic says that it takes its users' jobs even if they do not ask for it.
	Magnetic bool
}

// Site reads the partitions and the reservations.
func (c *Client) Site(ctx context.Context) (s Site, err error) {
	s.Partitions = map[string]*Partition{}
	err = c.call(ctx, readLimit, nil, s.read, "scontrol", "--all", "--oneliner", "show", "partitions")
	if err == nil {
		err = c.call(ctx, readLimit, nil, s.read, "scontrol", "--oneliner", "show", "reservations")
	}
	return s, err
}

// read adds the records of a text, one on each line.
func (s *Site) read(text []byte) error {
	for line := range strings.Lines(string(text)) {
		fields, kind := map[string]string{}, ""
		for _, field := range strings.Fields(line) {
			key, value, isPair := strings.Cut(field, "=")
			if _, again := fields[key]; isPair && !again {
				fields[key] = value
			}
			if isPair && kind == "" {
				kind = key
			}
		}
		nodes, err := slurmtext.Hosts(strings.TrimPrefix(fields["Nodes"], "(null)"))
		if err != nil {
			return fmt.Errorf("%w: %w", ErrNonsense, err)
		}
		switch {
		case kind == "PartitionName":
			s.Partitions[fields[kind]] = newPartition(fields, nodes)
		case kind == "ReservationName" && fields["CoreIDs"] == "": // one of some cores leaves the rest to others
			start, _ := strconv.ParseInt(fields["StartTime"], 10, 64)
			end, _ := strconv.ParseInt(fields["EndTime"], 10, 64)
			s.Reservations = append(s.Reservations, Reservation{nodes, start, end, strings.Contains(fields["Flags"], "MAGNETIC")})
		}
	}
	if len(s.Partitions) == 0 {
		return fmt.Errorf("%w: it has no partitions, and begins %.60q", ErrNonsense, text)
	}
	return nil
}

func newPartition(fields map[string]string, nodes []string) *Partition {
	p := &Partition{
		Nodes: make(map[string]bool, len(nodes)), Up: fields["State"] == "UP" || fields["State"] == "DRAIN",
		Exclusive:     fields["OverSubscribe"] == "EXCLUSIVE" || fields["Exclusive"] == "NODE",
		ExclusiveUser: fields["ExclusiveUser"] == "YES" || fields["Exclusive"] == "USER",
	}
	p.Tier, _ = strconv.Atoi(fields["PriorityTier"])
	for _, node := range nodes {
		p.Nodes[node] = true
	}
	return p
}

// Config is the part of slurm.conf that matters to Roost.
type Config struct {
	// CountsMemory says that jobs must fit in a node's memory, and CountsCores that they get whole cores.
	CountsMemory, CountsCores bool
	// WholeNodes says that no two jobs share a node.
	WholeNodes bool
	// HidesJobs says that users see only their own.
	HidesJobs bool
	// RunsLua says that a job_submit.lua sees each job.
	RunsLua bool
}

// Config reads the controller's settings.
func (c *Client) Config(ctx context.Context) (config Config, err error) {
	err = c.call(ctx, readLimit, nil, config.read, "scontrol", "show", "config")
	return config, err
}

func (c *Config) read(text []byte) error {
	settings := map[string]string{}
	for line := range strings.Lines(strings.ToLower(string(text))) {
		key, value, _ := strings.Cut(line, "=")
		settings[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	if settings["selecttype"] == "" {
		return fmt.Errorf("%w: it has no SelectType, and begins %.60q", ErrNonsense, text)
	}
	counted := settings["selecttypeparameters"]
	*c = Config{
		CountsMemory: strings.Contains(counted, "memory"), CountsCores: !strings.Contains(counted, "cr_cpu"),
		WholeNodes: strings.HasSuffix(settings["selecttype"], "linear"),
		HidesJobs:  strings.Contains(settings["privatedata"], "jobs"), RunsLua: strings.Contains(settings["jobsubmitplugins"], "lua"),
	}
	return nil
}

package serve

import (
	"context"
	"strconv"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

const (
	demoSpeed = 1200      // simulated seconds for each real one, so that a job of an hour shows for 3 s
	demoPast  = 20 * 3600 // seconds that are played at once, so that the charts do not start blank
	demoJobs  = 3000      // in one episode, which lasts about half an hour
	demoLoad  = 0.9       // enough for queues, which still drain
	demoSeed  = 3         // its first day is a busy one
)

// demo plays generated episodes on the default cluster until ctx ends.
func (s *Server) demo(ctx context.Context) error {
	nodes, err := env.ParseCluster(trace.DefaultCluster)
	if err != nil {
		return err
	}
	cluster, err := env.NewCluster(nodes, s.core.Profile())
	if err != nil {
		return err
	}
	s.config.Log.Info("playing a generated workload; open the dashboard", "url", s.URL())
	for episode := uint64(1); ctx.Err() == nil; episode++ {
		if err := s.playDemo(ctx, cluster, episode); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (s *Server) playDemo(ctx context.Context, cluster *env.Cluster, episode uint64) error {
	jobs, err := trace.Generate(trace.Workload{Jobs: demoJobs, Load: demoLoad, Nodes: cluster.Nodes(), Profile: cluster.Profile()}, demoSeed+episode)
	if err != nil {
		return err
	}
	for i := range jobs {
		jobs[i].Name = "j" + strconv.Itoa(int(episode-1)*demoJobs+i)
	}
	gym, err := env.NewGym(cluster, jobs, env.Options{Rules: s.config.Rules})
	if err != nil {
		return err
	}
	p := &remote{ctx: ctx}
	p.send = func(ctx context.Context, request *api.Request) (*api.Answer, error) {
		if request.Now > demoPast {
			p.speed = demoSpeed
		}
		answer, err := s.core.DecideRound(ctx, roundOf(request), s.config.TimeLimit)
		if err != nil {
			return nil, err
		}
		return answer, s.record(roundOf(request), answer)()
	}
	_, err = p.play(gym, episode)
	return err
}

package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
)

// watchInterval is the time between looks at the files. One that has changed is loaded once it has
// stayed the same for as long, so a copy in progress is not taken for a damaged file. Looking works
// where notifications do not: on NFS, and for a Kubernetes volume, whose links are swapped.
const watchInterval = time.Second

// Reload takes the policy's options from load, and reads the candidate and the TLS certificate
// again. Whichever of them is bad stays as it was, and is logged and returned.
func (s *Server) Reload(load func() (agent.Options, error)) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	s.loaded = s.config.stamps()
	options, err := load()
	if err == nil {
		err = s.core.Reload(options)
	}
	err = errors.Join(err, s.loadCandidate(), s.loadCertificate())
	select {
	case s.reloaded <- struct{}{}:
	default:
	}
	if err != nil {
		s.metrics.reloads.WithLabelValues("failed").Inc()
		s.config.Log.Error("reload failed; keeping the old one", "error", err)
		return err
	}
	s.metrics.reloads.WithLabelValues("ok").Inc()
	s.config.Log.Info("reloaded", "checkpoint", s.core.Setup().Roost.Checkpoint)
	return nil
}

// watch reloads whenever a file has changed, until ctx ends.
func (s *Server) watch(ctx context.Context) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for before := stamps(nil); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s.reloading.Lock()
		now := s.config.stamps()
		changed := !now.equal(s.loaded) && now.equal(before)
		s.reloading.Unlock()
		before = now
		if changed {
			_ = s.Reload(s.loadOptions) // it logs a failure, and serves on
		}
	}
}

// stamps tell whether files have changed. One that is missing has nil.
type stamps []os.FileInfo

func (c *Config) stamps() (all stamps) {
	for _, path := range []string{c.CheckpointFile, c.CandidateFile, c.TLSCert, c.TLSKey} {
		info, _ := os.Stat(path)
		all = append(all, info)
	}
	return all
}

func (s stamps) equal(other stamps) bool {
	return slices.EqualFunc(s, other, func(a, b os.FileInfo) bool {
		return a == nil && b == nil || os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}

func (s *Server) loadOptions() (options agent.Options, err error) {
	options = s.core.Setup().Roost.Options
	if s.config.CheckpointFile != "" {
		options.Checkpoint, err = loadCheckpoint(s.config.CheckpointFile)
	}
	return options, err
}

// loadCheckpoint takes an empty path for the shipped policy.
func loadCheckpoint(path string) (*checkpoints.Checkpoint, error) {
	if path == "" {
		return checkpoints.Default()
	}
	checkpoint, err := checkpoints.Load(path)
	if err != nil {
		return nil, err
	}
	if err := agent.Check(checkpoint); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return checkpoint, nil
}

func (s *Server) loadCandidate() error {
	if s.config.CandidateFile == "" {
		return nil
	}
	checkpoint, err := loadCheckpoint(s.config.CandidateFile)
	if err != nil {
		return fmt.Errorf("candidate: %w", err)
	}
	return s.core.SetCandidate(fileName(s.config.CandidateFile), checkpoint)
}

// fileName leaves out the folder, which is no business of the dashboard's readers.
func fileName(path string) string {
	_, name := filepath.Split(path)
	return name
}

func (s *Server) loadCertificate() error {
	if s.config.TLSCert == "" {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(s.config.TLSCert, s.config.TLSKey)
	if err != nil {
		return fmt.Errorf("tls-cert %s, tls-key %s: %w", s.config.TLSCert, s.config.TLSKey, err)
	}
	s.certificate.Store(&certificate)
	return nil
}

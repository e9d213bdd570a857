package serve

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/journal"
)

// Config configures a [Server]. Start from [DefaultConfig].
type Config struct {
	// Policy is one of [agent.Names], built with the options in Agent.
	Policy string
	Agent  agent.Options
	// NewPolicy, if set, makes a policy of your own for each request, from several goroutines. Policy is then only its name.
	NewPolicy func() env.Policy
	// CheckpointFile, if set, is where Agent.Checkpoint comes from. It is read if that is
	// nil, and again whenever the file changes.
	CheckpointFile string
	// CandidateFile, if set, holds a checkpoint that decides nothing. The jobs seen are
	// replayed under it, beside the policy. It too is read whenever it changes.
	CandidateFile string
	// Profile holds the speeds. Nil stands for the built-in catalogue.
	Profile *profile.Profile
	Rules   env.Rules
	// TimeLimit is how long the policy may take over one request before the
	// packer answers. Zero means no limit.
	TimeLimit time.Duration
	// ReportTTL is how long a node's report counts. It is above zero, and a few
	// times the interval between reports.
	ReportTTL time.Duration
	// Demo makes the server play generated jobs on a simulated cluster against
	// itself. Their log is temporary, whatever Data says.
	Demo bool

	// Data is the folder of the decision log. If it is empty the log is temporary.
	Data string
	// LogSize bounds the log's file, in bytes. It is at least 1 MiB.
	LogSize int64

	// Listen is HOST:PORT. Any host but loopback needs a Token.
	Listen string
	// Token, if set, must come with every request for data or decisions.
	Token string
	// TLSCert and TLSKey are PEM files. Give both or neither.
	TLSCert, TLSKey string
	// Origins, such as https://ops.example, are those of other sites whose pages
	// may open the stream.
	Origins []string
	// MaxBody bounds a request, in bytes. MaxRequests bounds those in flight, and
	// MaxClients the open streams. All are above zero.
	MaxBody     int64
	MaxRequests int
	MaxClients  int
	// RequestMemory bounds the memory, in bytes, that large requests are expected to take
	// between them. Others wait their turn. Zero means no bound.
	RequestMemory int64

	// Log takes the server's own messages. Nil drops them.
	Log *slog.Logger
}

// DefaultConfig returns the settings of `roost serve`.
func DefaultConfig() Config {
	return Config{
		Policy: "agent", Agent: agent.DefaultOptions(),
		Rules:     env.Rules{JCTWeight: env.DefaultJCTWeight, MaxWait: (24 * time.Hour).Seconds()},
		TimeLimit: 250 * time.Millisecond, ReportTTL: time.Minute,
		LogSize: 256 << 20,
		Listen:  "127.0.0.1:8080", MaxBody: 16 << 20, MaxRequests: 64, MaxClients: 1024, RequestMemory: 512 << 20,
	}
}

// validate names settings as the flags do.
func (c *Config) validate() error {
	switch {
	case c.TimeLimit < 0:
		return fmt.Errorf("time-limit: %v is below 0", c.TimeLimit)
	case c.ReportTTL <= 0:
		return errors.New("report-ttl: it must be above 0")
	case c.LogSize < journal.MinSize:
		return errors.New("log-size: it must be at least 1 MiB")
	case c.MaxBody <= 0:
		return errors.New("max-body: it must be above 0")
	case c.MaxRequests <= 0:
		return errors.New("max-requests: it must be above 0")
	case c.RequestMemory < 0:
		return errors.New("request-memory: it is below 0")
	case c.MaxClients <= 0:
		return errors.New("max-clients: it must be above 0")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("tls-cert and tls-key: give both or neither")
	case strings.ContainsFunc(c.Token, unicode.IsControl) || c.Token != strings.TrimSpace(c.Token):
		return errors.New("token: it must be one line of text, with no space at either end")
	}
	for _, origin := range c.Origins {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host {
			return fmt.Errorf("allow-origin: %q is not SCHEME://HOST, as in https://ops.example", origin)
		}
	}
	return nil
}

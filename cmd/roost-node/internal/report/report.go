// Package report sends a node's GPU status to a Roost server.
package report

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
)

// requestTimeout is ample for one small request, and keeps a server that hangs from holding up later
// reports.
const requestTimeout = 10 * time.Second

// Config says where reports go.
type Config struct {
	// Server is a URL such as https://roost.example:8080, with or without a path.
	Server string
	Node   string
	// Token is sent as a bearer token. TokenFile holds one instead, and is read for
	// each report so that it can be replaced.
	Token, TokenFile string
	// CAFile holds, as PEM, the authorities to trust in place of the system's.
	CAFile string
}

// A Reporter reads the GPUs and posts their status.
type Reporter struct {
	config Config
	url    string
	client *http.Client
}

// New checks the configuration and sends nothing yet.
func New(config Config) (*Reporter, error) {
	server, err := url.Parse(config.Server)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, errors.New("--server: give a URL that starts with http:// or https://")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if config.CAFile != "" {
		pem, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-file: %s holds no PEM certificate", config.CAFile)
		}
	}
	r := &Reporter{config, server.JoinPath("v1/nodes", url.PathEscape(config.Node), "report").String(), &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// A redirect would turn the POST into a GET, or take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if _, err := r.token(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reporter) token() (string, error) {
	token := strings.TrimSpace(r.config.Token)
	if r.config.TokenFile != "" {
		if token != "" {
			return "", errors.New("give only one of --token and --token-file")
		}
		text, err := os.ReadFile(r.config.TokenFile)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		token = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
		if token == "" {
			return "", fmt.Errorf("--token-file: %s is empty", r.config.TokenFile)
		}
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return "", errors.New("the token must be one line of text")
	}
	return token, nil
}

// Send posts one report.
func (r *Reporter) Send(ctx context.Context, driver gpu.Driver) error {
	gpus, err := driver.Read()
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string][]gpu.Status{"gpus": gpus})
	if err != nil {
		return err
	}
	token, err := r.token()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil
	}
	var refusal struct{ Error string }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&refusal) == nil && refusal.Error != "" {
		return fmt.Errorf("the server refused the report with status %d: %.300q", response.StatusCode, refusal.Error)
	}
	return fmt.Errorf("the server answered the report with status %d, not 204", response.StatusCode)
}

// Run sends a report at every interval until ctx ends. It outlasts a server that
// is down, and logs only when the outcome changes.
func (r *Reporter) Run(ctx context.Context, driver gpu.Driver, interval time.Duration, log io.Writer) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for last := ""; ctx.Err() == nil; {
		outcome := "reporting as " + r.config.Node
		if err := r.Send(ctx, driver); err != nil {
			outcome = fmt.Sprintf("%v; trying again every %v", err, interval)
		}
		if outcome != last && ctx.Err() == nil {
			fmt.Fprintln(log, outcome)
		}
		last = outcome
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

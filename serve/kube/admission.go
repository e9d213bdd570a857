package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/webhook"
)

// admissionTimeout is the chart's timeout for the webhook, after which nobody waits for the answer.
const admissionTimeout = 5 * time.Second

// admission serves the webhook. Every replica does, leader or not.
type admission struct {
	server   *http.Server
	listener net.Listener
}

func listenForAdmission(config Config, api *clients, log *slog.Logger) (*admission, error) {
	if config.WebhookCerts == "" {
		return nil, errors.New("webhook-certs: active mode needs a folder with the webhook's tls.crt and tls.key")
	}
	// Connections are few and long, so reading the files for each follows a renewal at no cost.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(filepath.Join(config.WebhookCerts, "tls.crt"), filepath.Join(config.WebhookCerts, "tls.key"))
		return &certificate, err
	}
	if _, err := load(nil); err != nil {
		return nil, fmt.Errorf("webhook-certs: %w", err)
	}
	listener, err := tls.Listen("tcp", config.WebhookListen, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: load})
	if err != nil {
		return nil, fmt.Errorf("webhook-listen: %w", err)
	}
	handler := webhook.Handler{Schedulers: config.schedulers(), Template: func(ctx context.Context, namespace, name string) (*resourcev1.ResourceClaimTemplate, error) {
		return api.resource.ResourceClaimTemplates(namespace).Get(ctx, name, metav1.GetOptions{})
	}}
	return &admission{listener: listener, server: &http.Server{
		Handler: handler, ReadTimeout: admissionTimeout, WriteTimeout: admissionTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}, nil
}

func (a *admission) serve(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() { a.server.Close() }) // a pod whose review is cut off is admitted as it is
	defer stop()
	if err := a.server.Serve(a.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("webhook: %w", err)
	}
	return nil
}

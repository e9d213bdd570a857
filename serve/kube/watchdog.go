package kube

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/roost/roost/serve/internal/round"
)

// DefaultGrace is how long pods wait for a Roost that has stopped. Its 30 s leave
// a standby time to take over, and free them well within a minute.
const DefaultGrace = round.Grace

// Watchdog does as [Ungate] whenever the Lease, given as
// NAMESPACE/NAME, has not been renewed for grace. It runs until ctx ends. The
// kubeconfig is as in [Config].
func Watchdog(ctx context.Context, kubeconfig, lease string, grace time.Duration, log *slog.Logger) error {
	name, err := parseLease(lease)
	if err != nil {
		return err
	}
	if grace < 2*retryPeriod {
		return fmt.Errorf("grace: %v is too short, since a live leader renews only every %v", grace, retryPeriod)
	}
	klog.SetSlogLogger(log)
	api, err := connect(kubeconfig)
	if err != nil {
		return err
	}
	events := newEvents(api)
	defer events.close()
	log.Info("watching the lease", "lease", lease, "grace", grace.String())

	// Only a change of the Lease's time counts, so the two clocks need not agree.
	// One that cannot be read counts as not renewed.
	var renewed metav1.MicroTime
	alive := time.Now()
	for ctx.Err() == nil {
		at, err := renewal(ctx, api, name)
		round.Warn(ctx, log, "the lease cannot be read", err)
		if at != nil && !at.Equal(&renewed) {
			renewed, alive = *at, time.Now()
		}
		if time.Since(alive) > grace {
			limited, cancel := context.WithTimeout(ctx, round.Limit)
			round.Warn(ctx, log, "some pods could not be freed", api.keeper().FreeAll(limited, func(pod *corev1.Pod) {
				log.Warn("freed a pod", "pod", pod.Namespace+"/"+pod.Name)
				events.failedOpen(pod, "Roost has no leader")
			}))
			cancel()
		}
		select {
		case <-time.After(retryPeriod):
		case <-ctx.Done():
		}
	}
	return nil
}

// renewal returns when a leader last renewed the Lease, or nil if it has no holder.
func renewal(ctx context.Context, api *clients, name leaseName) (*metav1.MicroTime, error) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	lease, err := api.leases.Leases(name.namespace).Get(ctx, name.name, metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" {
		return nil, err
	}
	return lease.Spec.RenewTime, nil
}

// Ungate resumes every Job that Roost has suspended, frees every pod that it holds
// back, and returns how many it freed. The kubeconfig is as in [Config].
func Ungate(ctx context.Context, kubeconfig string) (freed int, err error) {
	api, err := connect(kubeconfig)
	if err != nil {
		return 0, err
	}
	err = api.keeper().FreeAll(ctx, func(*corev1.Pod) { freed++ })
	return freed, err
}

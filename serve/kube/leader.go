package kube

import (
	"context"
	"crypto/rand"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// The timing of Kubernetes' own controllers.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// lead runs work whenever this process holds the Lease, until ctx ends or work fails.
func lead(ctx context.Context, api *clients, lease leaseName, work func(context.Context) error) error {
	host, _ := os.Hostname() // it only helps people to tell who leads
	lock := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: lease.namespace, Name: lease.name}, Client: api.leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
	}
	for ctx.Err() == nil {
		if err := serveTerm(ctx, lock, work); err != nil {
			return err
		}
	}
	return nil
}

// serveTerm waits for the Lease and works while it is held. The Lease is given
// up only once work has returned, so that two leaders never overlap. The elector's own
// ReleaseOnCancel would try that first, and let a term that it cannot renew run on meanwhile.
func serveTerm(ctx context.Context, lock resourcelock.Interface, work func(context.Context) error) error {
	won, over := make(chan context.Context, 1), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() { close(over) },
		},
	})
	if err != nil {
		return err
	}
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	go elector.Run(campaign)
	select {
	case term := <-won:
		term, cancel := context.WithCancel(term)
		stop := context.AfterFunc(ctx, cancel)
		err = work(term)
		stop()
		cancel()
	case <-ctx.Done():
	}
	resign()
	<-over
	giveUp(context.WithoutCancel(ctx), lock)
	return err
}

// giveUp spares a standby the wait for the Lease to lapse, which is all that a failure here costs.
func giveUp(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	if record, _, err := lock.Get(ctx); err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		_ = lock.Update(ctx, *record)
	}
}

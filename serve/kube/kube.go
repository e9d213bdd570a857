// Package kube schedules the GPU pods of a Kubernetes cluster, beside kube-scheduler.
//
// In active mode a webhook puts a scheduling gate on new GPU pods, and the
// leader removes each gate when the policy starts the job, pointing the pod at
// the chosen node. kube-scheduler still checks the fit, and binds. In shadow mode
// nothing is written to the cluster. [Watchdog] and [Ungate] free the pods
// when Roost cannot.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/roost/roost/serve"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/kube/internal/gate"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// Config configures [Run].
type Config struct {
	// Kubeconfig is a file. If it is empty the cluster is found as kubectl finds
	// it, or else is the one that Roost runs in.
	Kubeconfig string
	// Active gates and releases pods. Without it Roost runs in shadow mode.
	Active bool
	// DefaultDuration is the run time expected of a pod that does not give its
	// work. It is above zero.
	DefaultDuration time.Duration
	// Schedulers are the names under which kube-scheduler runs, with commas between them. The pods of any
	// other are left alone. If it is empty, they are "default-scheduler" and HAMi's "hami-scheduler".
	Schedulers string
	// RackLabel is the node label that names a rack. If it is empty, gangs keep only to zones.
	RackLabel string

	// Lease is the NAMESPACE/NAME of the Lease that the leader holds. It and the
	// fields below are for active mode.
	Lease string
	// WebhookListen is the webhook's HOST:PORT, and WebhookCerts the folder of its
	// tls.crt and tls.key.
	WebhookListen, WebhookCerts string
}

func (c Config) schedulers() workload.Schedulers {
	return strings.Split(cmp.Or(c.Schedulers, corev1.DefaultSchedulerName+",hami-scheduler"), ",")
}

// Run schedules with the server's policy, and into its log, until ctx ends.
func Run(ctx context.Context, server *serve.Server, config Config) error {
	if config.DefaultDuration <= 0 {
		return errors.New("default-duration: it must be above 0")
	}
	core := server.Core() //nolint:staticcheck // it is deprecated for all but Roost's own back ends
	klog.SetSlogLogger(core.Log())
	api, err := connect(config.Kubeconfig)
	if err != nil {
		return err
	}
	measures, loop := newMetrics(core.Metrics()), round.New(core, !config.Active)
	if !config.Active {
		measures.leader.Set(1) // there is no Lease, so each replica is at work
		return newBackend(core, api, config, measures, nil).run(ctx, loop)
	}
	lease, err := parseLease(config.Lease)
	if err != nil {
		return err
	}
	admission, err := listenForAdmission(config, api, core.Log())
	if err != nil {
		return err
	}
	events := newEvents(api)
	defer events.close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return admission.serve(ctx) })
	group.Go(func() error {
		return lead(ctx, api, lease, func(ctx context.Context) error {
			measures.leader.Set(1)
			defer measures.stepDown()
			return newBackend(core, api, config, measures, events).run(ctx, loop)
		})
	})
	return group.Wait()
}

// clients reach the API groups that Roost uses. Each has a rate limit of its
// own, so that a flood of events never delays a release.
type clients struct {
	core, events *coreclient.CoreV1Client
	resource     *resourceclient.ResourceV1Client
	batch        *batchclient.BatchV1Client
	policy       *policyclient.PolicyV1Client
	custom       *dynamic.DynamicClient
	leases       *coordinationclient.CoordinationV1Client
}

func connect(kubeconfig string) (*clients, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("no cluster is configured; give --kubeconfig or KUBECONFIG, or run in a pod")
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	// A release takes two requests, so this is twice the 50 pods a second that kube-scheduler binds by default.
	config.QPS, config.Burst, config.UserAgent = 200, 400, "roost"
	config.ContentType = runtime.ContentTypeProtobuf // watches in JSON cost both sides several times as much
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	c := new(clients)
	var errs [7]error
	c.core, errs[0] = coreclient.NewForConfigAndClient(config, transport)
	c.events, errs[1] = coreclient.NewForConfigAndClient(config, transport)
	c.resource, errs[2] = resourceclient.NewForConfigAndClient(config, transport)
	c.leases, errs[3] = coordinationclient.NewForConfigAndClient(config, transport)
	c.batch, errs[4] = batchclient.NewForConfigAndClient(config, transport)
	c.policy, errs[5] = policyclient.NewForConfigAndClient(config, transport)
	c.custom, errs[6] = dynamic.NewForConfigAndClient(config, transport)
	return c, errors.Join(errs[:]...)
}

func (c *clients) keeper() gate.Keeper {
	return gate.Keeper{Pods: c.core, Claims: c.resource, Jobs: c.batch}
}

type leaseName struct{ namespace, name string }

func parseLease(text string) (leaseName, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if namespace == "" || name == "" || strings.Contains(name, "/") {
		return leaseName{}, fmt.Errorf("lease: %q is not NAMESPACE/NAME", text)
	}
	return leaseName{namespace, name}, nil
}

//go:build kube

package kube_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/fixture"
)

func TestTheChartPassesOnItsValues(t *testing.T) {
	for values, flags := range map[string]string{
		"guardShare=0":                                  "--guard-share=0",
		"guardShare=0.5,fairShare=true":                 "--guard-share=0.5 --fair-share",
		"schedulerNames={a,b},rackLabel=row":            "--scheduler-names=a,b --rack-label=row",
		"filesConfigMap=files,checkpoint=a,candidate=b": "--checkpoint=/etc/roost/files/a --candidate=/etc/roost/files/b",
	} {
		manifests := must(helm("template", chart, "--set", values))
		for flag := range strings.FieldsSeq(flags) {
			if !strings.Contains(manifests, "- "+flag+"\n") {
				t.Errorf("with %s the server lacks %s", values, flag)
			}
		}
	}
	for values, words := range map[string]string{"candidate=b": "filesConfigMap", "accounts.team.qouta=1": "qouta"} {
		if output, err := helm("template", chart, "--set", values); err == nil || !strings.Contains(output, words) {
			t.Errorf("%s gives %s", values, output)
		}
	}
}

func TestTheChartsAccountsHoldANamespaceToItsQuota(t *testing.T) {
	c := newCluster(t)
	const release = "shared"
	must(helm("install", release, chart, "--no-hooks", "--set", "accounts.team.quota=1,accounts.others.weight=0.5"))
	c.Cleanup(func() { must(helm("uninstall", release, "--no-hooks")) })
	spec := must(admin.AppsV1().StatefulSets(home).Get(c.ctx, release, metav1.GetOptions{})).Spec.Template.Spec
	if !slices.Contains(spec.Containers[0].Args, "--accounts=/etc/roost/accounts/accounts.csv") {
		t.Errorf("the arguments are %q", spec.Containers[0].Args)
	}
	accounts, mounted := filepath.Join(t.TempDir(), "accounts.csv"), must(admin.CoreV1().ConfigMaps(home).Get(c.ctx, release+"-accounts", metav1.GetOptions{}))
	c.check(os.WriteFile(accounts, []byte(mounted.Data["accounts.csv"]), 0o600))

	r := c.startActive(eager, "--accounts", accounts)
	c.addNodes(fixture.Node("n", v100, 2))
	c.submit("first")
	c.awaitBound("first")
	c.submit("second")
	c.expectWaiting("quota", "second")
	for _, name := range []string{"gpus", "jobs_waiting", "quota_gpus"} {
		if value := r.metric("roost_account_" + name + `{account="team"}`); value != 1 {
			t.Errorf("the account's %s are %v", name, value)
		}
	}
	c.finish("first")
	c.awaitBound("second")
}

func TestEachAccountHasOnlyTheRightsItNeeds(t *testing.T) {
	c := newCluster(t)
	for _, line := range []string{
		"shadow patch pods", "shadow patch batch jobs", "roost create batch jobs", "roost delete batch jobs", "roost patch ray.io rayclusters",
		"shadow create events", "shadow create resource.k8s.io resourceclaims", "shadow create coordination.k8s.io leases",
		"roost create pods", "roost delete pods", "roost update pods", "roost patch nodes", "roost get secrets",
		"roost-watchdog delete pods", "roost-watchdog update coordination.k8s.io leases", "roost-watchdog list nodes",
	} {
		words := strings.Fields(line)
		asked := &authorizationv1.ResourceAttributes{Namespace: home, Verb: words[1], Resource: words[len(words)-1]}
		if len(words) == 4 {
			asked.Group = words[2]
		}
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + home + ":" + words[0], ResourceAttributes: asked}}
		if must(admin.AuthorizationV1().SubjectAccessReviews().Create(c.ctx, review, metav1.CreateOptions{})).Status.Allowed {
			t.Error("allowed:", line)
		}
	}
}

// This test plays the kubelet for the chart's hook.
func TestLeavingActiveModeRemovesEveryGate(t *testing.T) {
	for name, steps := range map[string][]string{
		"uninstall": {"uninstall"}, "back to shadow": {"upgrade", chart, "--set", "mode=shadow"}, "rollback": {"rollback"},
	} {
		t.Run(name, func(t *testing.T) {
			c, release := newCluster(t), "leaving-"+steps[0]
			c.addNodes(fixture.Node("n", v100, 2))
			c.submit("ours gate=roost/queue", "both gate=roost/queue gate=example.com/quota")
			must(helm("install", release, chart))
			must(helm("upgrade", release, chart, "--reuse-values", "--set", "mode=active"))
			left := make(chan error, 1)
			go func() {
				_, err := helm(slices.Insert(slices.Clone(steps), 1, release)...)
				left <- err
			}()
			var hook *batchv1.Job
			c.await("the hook", func() (found bool) {
				job, err := admin.BatchV1().Jobs(home).Get(c.ctx, release+"-ungate", metav1.GetOptions{})
				hook = job
				return err == nil
			})
			if _, err := admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(c.ctx, release, metav1.GetOptions{}); err == nil {
				t.Error("the webhook is still there to gate more pods")
			}
			ungate, _ := c.launch(hook.Spec.Template.Spec, nil)
			c.await("roost ungate", ungate.Ended)
			if ungate.Output() != "pods freed: 2\n" {
				t.Errorf("it wrote %q", ungate.Output())
			}
			c.awaitBound("ours")
			if gates := c.pod("both").Spec.SchedulingGates; len(gates) != 1 || gated(c.pod("both")) {
				t.Errorf("the gates left are %v", gates)
			}
			c.finish(c.awaitPodsOf(hook.Name, 1)...)
			c.check(<-left)
		})
	}
}

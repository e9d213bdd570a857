//go:build kube

// These tests run the roost program against a real control plane, with the
// accounts, arguments and certificate that helm installs from the chart. They
// share the control plane, and so run one at a time.
package kube_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/roost/roost/serve/kube/internal/controlplane"
)

const (
	chart = "../../deploy/helm/roost"
	// home is the namespace of the two releases of the chart.
	home          = "roost"
	activeRelease = "roost"
	shadowRelease = "shadow"
	// managed has opted in, and unmanaged has not.
	managed   = "team"
	unmanaged = "others"
)

var (
	plane       *controlplane.Plane
	admin       *kubernetes.Clientset
	program     string
	webhookPort int
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "roost-kube-")
	status := 1
	if err == nil {
		err = setUp(dir)
	}
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	if plane != nil {
		plane.Stop()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

func setUp(dir string) (err error) {
	program = filepath.Join(dir, "roost")
	if _, err := execute("go", "build", "-o", program, "../../cmd/roost"); err != nil {
		return err
	}
	plane, err = controlplane.New(dir)
	if err != nil {
		return err
	}
	admin, err = kubernetes.NewForConfig(plane.Admin)
	if err != nil {
		return err
	}
	if err := createBasics(); err != nil {
		return err
	}
	ports, err := controlplane.FreePorts(1)
	if err != nil {
		return err
	}
	webhookPort = ports[0]
	_, errActive := helm("install", activeRelease, chart, "--set", "mode=active", "--set", "webhook.port="+strconv.Itoa(webhookPort))
	_, errShadow := helm("install", shadowRelease, chart)
	// There is no pod network, so the webhook's Service is pointed at loopback.
	const toLoopback = `{"spec": {"type": "ExternalName", "externalName": "127.0.0.1", "selector": null}}`
	_, err = admin.CoreV1().Services(home).Patch(context.Background(), activeRelease+"-webhook", types.MergePatchType, []byte(toLoopback), metav1.PatchOptions{})
	return errors.Join(errActive, errShadow, err)
}

func createBasics() error {
	ctx, options := context.Background(), metav1.CreateOptions{}
	for name, labels := range map[string]map[string]string{home: nil, unmanaged: nil, managed: {"roost/enabled": "true"}} {
		if _, err := admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}, options); err != nil {
			return err
		}
	}
	_, errPriority := admin.SchedulingV1().PriorityClasses().Create(ctx, &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000, PreemptionPolicy: new(corev1.PreemptNever),
	}, options)
	_, errPreempting := admin.SchedulingV1().PriorityClasses().Create(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "preempting"}, Value: 2000}, options)
	_, errClass := admin.ResourceV1().DeviceClasses().Create(ctx, &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: driver},
		Spec:       resourcev1.DeviceClassSpec{Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: `device.driver == "` + driver + `"`}}}},
	}, options)
	return errors.Join(errPriority, errPreempting, errClass)
}

func helm(args ...string) (string, error) {
	return execute("helm", append(args, "--kubeconfig", plane.Kubeconfig, "--namespace", home)...)
}

func execute(name string, args ...string) (string, error) {
	output, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", name, args[0], err, output)
	}
	return string(output), err
}

//go:build kube

// Package controlplane runs a real Kubernetes control plane on loopback, for
// tests. It has no kubelet: tests create nodes, and end pods, themselves.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	// features let several claims take parts of one device, and DRA serve pods that have no claim.
	features = "--feature-gates=DRAConsumableCapacity=true,DRAExtendedResource=true"
	// startLimit allows for a machine that is busy with other work.
	startLimit = 3 * time.Minute
)

// A Plane is etcd, kube-apiserver, kube-scheduler and kube-controller-manager.
type Plane struct {
	// Admin and the file Kubeconfig give every right.
	Admin      *rest.Config
	Kubeconfig string

	Scheduler, Controllers *Process

	dir       string
	processes []*Process
}

// New starts a control plane whose files are in dir.
func New(dir string) (*Plane, error) {
	p := &Plane{dir: dir, Kubeconfig: filepath.Join(dir, "admin.kubeconfig")}
	err := p.startAPI()
	if err == nil {
		err = p.startControllers()
	}
	if err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Stop ends every process.
func (p *Plane) Stop() {
	for _, process := range slices.Backward(p.processes) {
		process.Stop(syscall.SIGKILL)
	}
}

func (p *Plane) start(program string, args ...string) (*Process, error) {
	process, err := Start(filepath.Join(p.dir, program+".log"), nil, program, args...)
	if err == nil {
		p.processes = append(p.processes, process)
	}
	return process, err
}

func (p *Plane) startAPI() error {
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	clients, peers := fmt.Sprintf("http://127.0.0.1:%d", ports[0]), fmt.Sprintf("http://127.0.0.1:%d", ports[1])
	if _, err := p.start("etcd", "--data-dir", filepath.Join(p.dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers); err != nil {
		return err
	}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	token, keyFile, tokenFile := rand.Text(), filepath.Join(p.dir, "accounts.key"), filepath.Join(p.dir, "tokens.csv")
	if err := errors.Join(err, os.WriteFile(keyFile, key, 0o600), os.WriteFile(tokenFile, []byte(token+",admin,admin,system:masters\n"), 0o600)); err != nil {
		return err
	}
	if _, err := p.start("kube-apiserver", "--etcd-servers", clients, "--cert-dir", p.dir, features,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", strconv.Itoa(ports[2]),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--authorization-mode=RBAC", "--token-auth-file", tokenFile,
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--disable-admission-plugins=TaintNodesByCondition,ServiceAccount"); err != nil {
		return err
	}
	p.Admin = &rest.Config{
		Host: fmt.Sprintf("https://127.0.0.1:%d", ports[2]), BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(p.dir, "apiserver.crt")},
	}
	return p.awaitAPI()
}

func (p *Plane) awaitAPI() (err error) {
	for begun := time.Now(); time.Since(begun) < startLimit; time.Sleep(250 * time.Millisecond) {
		if i := slices.IndexFunc(p.processes, (*Process).Ended); i >= 0 {
			return fmt.Errorf("the control plane ended:\n%s", p.processes[i].Output())
		}
		var client *coreclient.CoreV1Client
		client, err = coreclient.NewForConfig(p.Admin)
		if err == nil { // it fails until the certificate is written
			err = client.RESTClient().Get().AbsPath("/readyz").Timeout(10 * time.Second).Do(context.Background()).Error()
		}
		if err == nil {
			return WriteKubeconfig(p.Kubeconfig, p.Admin)
		}
	}
	return fmt.Errorf("kube-apiserver is not ready: %w", err)
}

func (p *Plane) startControllers() (err error) {
	common := []string{"--kubeconfig", p.Kubeconfig, "--secure-port=0", "--leader-elect=false", features}
	p.Scheduler, err = p.start("kube-scheduler", common...)
	if err != nil {
		return err
	}
	// With no controller for Deployments or StatefulSets, the chart's own have no pods.
	const controllers = "resourceclaim-controller,job-controller,replicaset-controller,disruption-controller"
	p.Controllers, err = p.start("kube-controller-manager", append(common, "--controllers="+controllers)...)
	return err
}

// WriteKubeconfig saves a server's address and certificate, and a token for it.
func WriteKubeconfig(path string, config *rest.Config) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}

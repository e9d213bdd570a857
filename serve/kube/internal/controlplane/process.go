//go:build kube

package controlplane

import (
	"fmt"
	"net"

	"github.com/roost/roost/serve/internal/process"
)

// A Process is a program that runs in the background, its output in a file.
type Process = process.Process

// Start runs a program from PATH, with more variables in its environment.
func Start(log string, environment []string, program string, args ...string) (*Process, error) {
	p, err := process.Start(log, environment, program, args...)
	if err != nil {
		return nil, fmt.Errorf("%w (.ci/install-kube puts it in .tools/kube/bin)", err)
	}
	return p, nil
}

// FreePorts returns different loopback ports that were free a moment ago.
func FreePorts(n int) (ports []int, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

//go:build kube || slurm

// Package process runs the daemons that tests need.
package process

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A Process is a program that runs in the background, its output in a file.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start runs a program from PATH, with more variables in its environment.
func Start(log string, environment []string, program string, args ...string) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p := &Process{exec.Command(program, args...), log, make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.Env = output, output, append(os.Environ(), environment...)
	p.cmd.SysProcAttr = diesWithParent()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // Stop reports the status
		close(p.done)
	}()
	return p, nil
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends a signal, waits for the process to end, and returns its exit status.
func (p *Process) Stop(signal syscall.Signal) int {
	p.Signal(signal)
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Ended reports whether the process is gone.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Output returns the last lines that the process wrote.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(text), "\n")
	return strings.Join(lines[max(len(lines)-60, 0):], "\n")
}

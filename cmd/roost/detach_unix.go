//go:build unix

package main

import (
	"os/exec"
	"syscall"
)

// detach keeps a command from the signals that go to this process's group.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

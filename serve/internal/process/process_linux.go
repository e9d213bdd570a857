//go:build kube || slurm

package process

import "syscall"

// diesWithParent leaves nothing running when a test panics or times out.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

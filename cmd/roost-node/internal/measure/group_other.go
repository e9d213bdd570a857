//go:build !unix

package measure

import "os/exec"

// Without process groups, cancelling ends only the command itself.

func inOwnGroup(*exec.Cmd) {}
func killGroup(*exec.Cmd)  {}

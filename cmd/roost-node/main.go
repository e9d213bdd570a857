// Command roost-node runs on a machine with NVIDIA GPUs. It lists them, measures
// how fast jobs run on them, and reports their health to a Roost server.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
	"github.com/roost/roost/internal/config"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newRoot(gpu.Open).ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "roost-node:", err)
		os.Exit(1)
	}
}

// An opener connects to the GPUs.
type opener func() (gpu.Driver, error)

func (open opener) with(use func(gpu.Driver) error) error {
	driver, err := open()
	if err != nil {
		return err
	}
	return errors.Join(use(driver), driver.Close())
}

func newRoot(open opener) *cobra.Command {
	root := &cobra.Command{
		Use:           "roost-node",
		Short:         "List, profile and watch this machine's GPUs for Roost",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	config.Attach(root)
	root.AddCommand(inventoryCommand(open), profileCommand(open), reportCommand(open))
	return root
}

const (
	nodeUsage    = "this machine's `name` in the cluster (default: its host name)"
	gpuTypeUsage = "`name` of the GPU type (default: the driver's)"
)

// A node's name stands in schedules, URLs and spreadsheets.
var nodePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

func nodeName(name string) (_ string, err error) {
	if name == "" {
		name, err = os.Hostname()
		if err != nil {
			return "", fmt.Errorf("--node: give a name, since the host has none: %w", err)
		}
	}
	if !nodePattern.MatchString(name) {
		return "", fmt.Errorf("--node: %q must start with a letter or a digit, and may also hold . _ and -", name)
	}
	return name, nil
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
)

func inventoryCommand(open opener) *cobra.Command {
	var node, gpuType string
	cmd := &cobra.Command{
		Use:     "inventory",
		Short:   "Print this machine's GPUs as a cluster file",
		Example: "  roost-node inventory > cluster.csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			name, err := nodeName(node)
			if err != nil {
				return err
			}
			return open.with(func(driver gpu.Driver) error {
				gpus, err := driver.Read()
				if err != nil {
					return err
				}
				for _, g := range gpus {
					if !g.Healthy {
						cmd.PrintErrf("warning: GPU %d is counted, but cannot take jobs: %s\n", g.Index, g.Problem)
					}
				}
				return gpu.WriteInventory(cmd.OutOrStdout(), name, gpuType, gpus)
			})
		},
	}
	cmd.Flags().StringVar(&node, "node", "", nodeUsage)
	cmd.Flags().StringVar(&gpuType, "gpu-type", "", gpuTypeUsage)
	return cmd
}

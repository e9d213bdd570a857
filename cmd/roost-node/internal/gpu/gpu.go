// Package gpu reads a machine's NVIDIA GPUs through NVML. Only nvml.go needs cgo.
package gpu

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode"
)

// A Status is one GPU at one moment. Its JSON is what the server is sent.
type Status struct {
	Index int    `json:"index"`
	UUID  string `json:"uuid"`
	// Type is the driver's name for the card, such as "NVIDIA A100-SXM4-80GB".
	Type string `json:"-"`
	// MemoryUsed and MemoryTotal are in MiB, and 0 where the card does not say.
	MemoryUsed  float64 `json:"memory_used"`
	MemoryTotal float64 `json:"memory_total"`
	// Utilisation is between 0 and 1, or nil where the card does not say.
	Utilisation *float64 `json:"utilisation,omitempty"`
	Healthy     bool     `json:"healthy"`
	// Problem says why the GPU is not healthy.
	Problem string `json:"problem"`
}

// A Driver reads the machine's GPUs.
type Driver interface {
	// Read returns every GPU, in order of index and at least one. A GPU that
	// cannot be read is returned as unhealthy.
	Read() ([]Status, error)
	Close() error
}

// WriteInventory writes the GPUs as a cluster file with one node. An empty
// gpuType stands for the driver's name, on which all GPUs must then agree.
func WriteInventory(w io.Writer, node, gpuType string, gpus []Status) error {
	named, memory := "", 0.0
	for _, g := range gpus {
		if gpuType == "" && named != "" && g.Type != "" && g.Type != named {
			return fmt.Errorf("GPU %d is of type %q and another of type %q, but a node has one type; to count them as one, name it with --gpu-type", g.Index, g.Type, named)
		}
		if g.Type != "" {
			named = g.Type
		}
		if g.MemoryTotal > 0 && (memory == 0 || g.MemoryTotal < memory) {
			memory = g.MemoryTotal
		}
	}
	if gpuType == "" {
		gpuType = named
	}
	if gpuType == "" {
		return errors.New("no GPU tells its type; name it with --gpu-type")
	}
	// A spreadsheet would run a cell that starts with = + - or @.
	if initial := []rune(gpuType)[0]; !unicode.IsLetter(initial) && !unicode.IsDigit(initial) {
		return fmt.Errorf("the GPU type %q must start with a letter or a digit", gpuType)
	}
	return csv.NewWriter(w).WriteAll([][]string{
		{"node", "gpu_type", "gpus", "gpu_memory"},
		{node, gpuType, strconv.Itoa(len(gpus)), strconv.FormatFloat(memory, 'f', 0, 64)},
	})
}

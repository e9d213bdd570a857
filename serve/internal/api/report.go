package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// maxReportedGPUs bounds the memory of one report, far above the 16 cards of a large machine.
const maxReportedGPUs = 256

// A GPUReport is what a node says of one of its GPUs. Memory is in MiB.
type GPUReport struct {
	Index       int     `json:"index"`
	UUID        string  `json:"uuid"`
	MemoryUsed  float64 `json:"memory_used"`
	MemoryTotal float64 `json:"memory_total"`
	Utilisation float64 `json:"utilisation"`
	// Healthy is never nil in a report that was read.
	Healthy *bool  `json:"healthy"`
	Problem string `json:"problem"`
}

// ReadReport reads the body of POST /v1/nodes/{node}/report. An error names the field.
func ReadReport(body []byte) ([]GPUReport, error) {
	var gpus []GPUReport
	err := readObject(bytes.TrimPrefix(body, []byte(byteOrderMark)), func(d *json.Decoder, key string) error {
		if key != "gpus" {
			return fmt.Errorf("%.100s: unknown field", key)
		}
		return readList(d, key, &gpus, maxReportedGPUs)
	})
	if err != nil {
		return nil, err
	}
	if len(gpus) == 0 {
		return nil, errors.New("gpus: the report has none")
	}
	seen := map[int]bool{}
	for i, g := range gpus {
		if err := g.validate(seen[g.Index]); err != nil {
			return nil, fmt.Errorf("gpus[%d].%w", i, err)
		}
		seen[g.Index] = true
	}
	return gpus, nil
}

func (g *GPUReport) validate(repeated bool) error {
	switch {
	case g.Index < 0:
		return fmt.Errorf("index: %d is below 0", g.Index)
	case repeated:
		return fmt.Errorf("index: %d is that of an earlier GPU", g.Index)
	case g.MemoryUsed < 0:
		return fmt.Errorf("memory_used: %v is below 0", g.MemoryUsed)
	case g.MemoryTotal < 0:
		return fmt.Errorf("memory_total: %v is below 0", g.MemoryTotal)
	case g.Utilisation < 0 || g.Utilisation > 1:
		return fmt.Errorf("utilisation: %v is not between 0 and 1", g.Utilisation)
	case g.Healthy == nil:
		return errors.New("healthy: it is missing")
	}
	return nil
}

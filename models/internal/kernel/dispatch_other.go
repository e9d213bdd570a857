//go:build !amd64 || purego

package kernel

func multiply(p *product) { multiplyGo(p) }

func project(scores, values, x, head []float32, width int) { projectGo(scores, values, x, head, width) }

func gate(dz, dy, y []float32) { gateGo(dz, dy, y) }

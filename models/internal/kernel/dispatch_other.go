//go:build !(amd64 || arm64) || purego

package kernel

func available() []unit { return []unit{portable} }

func multiply(p *product) { multiplyGo(p) }

func project(scores, values, x, head []float32, width int) { projectGo(scores, values, x, head, width) }

func gate(dz, dy, y []float32) { gateGo(dz, dy, y) }

func sharedColumns(x []float32, inputs int) int { return sharedColumnsGo(x, inputs) }

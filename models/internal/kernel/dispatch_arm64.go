//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func available() []unit {
	if !cpu.ARM64.HasASIMD {
		return []unit{portable}
	}
	return []unit{neon, portable}
}

func multiply(p *product) {
	if active == portable {
		multiplyGo(p)
	} else {
		multiplyNEON(p)
	}
}

func project(scores, values, x, head []float32, width int) {
	if active == portable {
		projectGo(scores, values, x, head, width)
	} else {
		projectNEON(scores, values, x, head, width)
	}
}

func gate(dz, dy, y []float32) {
	if active == portable {
		gateGo(dz, dy, y)
	} else {
		gateNEON(dz, dy, y)
	}
}

func sharedColumns(x []float32, inputs int) int { return sharedColumnsGo(x, inputs) }

// The assembly checks no bounds: the exported functions do, by slicing what they pass.

//go:noescape
func multiplyNEON(p *product)

//go:noescape
func projectNEON(scores, values, x, head []float32, width int)

//go:noescape
func gateNEON(dz, dy, y []float32)

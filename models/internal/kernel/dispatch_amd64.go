//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

func multiply(p *product) {
	if useAVX2 {
		multiplyAVX2(p)
	} else {
		multiplyGo(p)
	}
}

func project(scores, values, x, head []float32, width int) {
	if useAVX2 {
		projectAVX2(scores, values, x, head, width)
	} else {
		projectGo(scores, values, x, head, width)
	}
}

func gate(dz, dy, y []float32) {
	if useAVX2 {
		gateAVX2(dz, dy, y)
	} else {
		gateGo(dz, dy, y)
	}
}

// The assembly checks no bounds: the exported functions do, by slicing what they pass.

//go:noescape
func multiplyAVX2(p *product)

//go:noescape
func projectAVX2(scores, values, x, head []float32, width int)

//go:noescape
func gateAVX2(dz, dy, y []float32)

//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func available() []unit {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return []unit{portable}
	case !cpu.X86.HasAVX512F:
		return []unit{avx2, portable}
	}
	return []unit{avx512, avx2, portable}
}

func multiply(p *product) {
	switch active {
	case avx512:
		multiplyAVX512(p)
	case avx2:
		multiplyAVX2(p)
	default:
		multiplyGo(p)
	}
}

// The rest is a small part of the work, so AVX-512 has no code of its own for it.

func project(scores, values, x, head []float32, width int) {
	if active == portable {
		projectGo(scores, values, x, head, width)
	} else {
		projectAVX2(scores, values, x, head, width)
	}
}

func gate(dz, dy, y []float32) {
	if active == portable {
		gateGo(dz, dy, y)
	} else {
		gateAVX2(dz, dy, y)
	}
}

func sharedColumns(x []float32, inputs int) int {
	if active == portable {
		return sharedColumnsGo(x, inputs)
	}
	return sharedColumnsAVX2(x, inputs)
}

// The assembly checks no bounds: the exported functions do, by slicing what they pass.

//go:noescape
func multiplyAVX512(p *product)

//go:noescape
func multiplyAVX2(p *product)

//go:noescape
func projectAVX2(scores, values, x, head []float32, width int)

//go:noescape
func gateAVX2(dz, dy, y []float32)

// sharedColumnsAVX2 looks only at whole vectors of eight columns.
//
//go:noescape
func sharedColumnsAVX2(x []float32, inputs int) int

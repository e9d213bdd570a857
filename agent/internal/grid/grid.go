// Package grid lets a policy show the command tune the settings among which its
// own was chosen, with no need to export them.
package grid

import "github.com/roost/roost/env"

// A Point is one setting of a policy's parameters, and the policy under it.
type Point struct {
	Setting any
	Policy  env.Policy
}

// Tunable is a policy whose parameters come from a grid.
type Tunable interface {
	Grid() []Point
}

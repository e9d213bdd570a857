package packer

// Weights returns the packer's weights, for TestTune to change.
func (p *Packer) Weights() []float64 { return p.weights[:] }

package checkpoints

import (
	_ "embed" // for the shipped policy
	"fmt"
)

//go:embed shipped.safetensors
var shipped []byte

// Shipped returns the policy that comes with Roost; `make policy` trains it anew.
func Shipped() (*Checkpoint, error) {
	c, err := Decode(shipped)
	if err != nil {
		return nil, fmt.Errorf("the shipped policy: %w", err)
	}
	return c, nil
}

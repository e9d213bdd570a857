package checkpoints

import (
	_ "embed" // for the shipped policies
	"fmt"
)

var (
	//go:embed default.safetensors
	defaultPolicy []byte
	//go:embed shipped.safetensors
	firstPolicy []byte
)

// Default returns the shipped policy, which Roost runs unless it is given another. `make policy` trains it anew.
func Default() (*Checkpoint, error) { return embedded(defaultPolicy) }

// Shipped returns the policy of the first release. It never changes, so a program may go on running its
// network on the 64 standard features. It knows nothing of hidden run times or stops; [Default] does.
func Shipped() (*Checkpoint, error) { return embedded(firstPolicy) }

func embedded(file []byte) (*Checkpoint, error) {
	c, err := Decode(file)
	if err != nil {
		return nil, fmt.Errorf("the shipped policy: %w", err)
	}
	return c, nil
}

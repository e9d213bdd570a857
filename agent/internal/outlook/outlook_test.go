package outlook

import (
	"math"
	"testing"
)

func TestLogIsWithinAThousandth(t *testing.T) {
	for x := 1e-9; x < 1e9; x *= 1.003 {
		if miss := math.Abs(float64(Log(x)) - math.Log(x)); miss > 1e-3 {
			t.Fatalf("Log(%v) is off by %v", x, miss)
		}
	}
}

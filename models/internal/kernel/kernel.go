// Package kernel holds the arithmetic of the network's layers and of their gradients:
// assembly for AVX-512, AVX2 or NEON, whichever the processor has, and pure Go elsewhere.
//
// Matrices are row-major. Two kinds of layer exist, each one flat slice:
//
//   - a dense layer is an inputs × width matrix of weights, then a row of biases;
//   - the head is the score's weights, the value's weights, then their two biases.
//
// A width is a multiple of [TileColumns], up to [MaxWidth]. Every row is summed in one fixed
// order, so its result does not depend on the rows around it. Nothing here allocates.
package kernel

import "math"

const (
	// TileColumns is how many columns the assembly computes at once, at least.
	TileColumns = 32
	// MaxWidth is the widest layer. Forward keeps its activations on the stack, where each call clears
	// them, so a larger bound would slow every network.
	MaxWidth = 512

	// tileRows is how many rows fill a whole number of tiles on every unit. Their sums take three quarters
	// of the registers, and the operands take the rest.
	tileRows = 6
	// gradientRows is how many rows' activations stay in the L1 cache during a transposed product.
	gradientRows = 64
)

var (
	noFloor = float32(math.Inf(-1))
	zeros   [MaxWidth]float32
	one     = [1]float32{1}
)

// product describes dst = max(floor, start + a·b), for an m × k matrix a and a k × n
// matrix b. Strides count elements, and let a be a transpose and start a single row.
type product struct {
	dst, start, a, b     []float32
	m, k, n              int
	startRow, aRow, aCol int
	floor                float32
}

// DenseSize is the number of parameters in a dense layer.
func DenseSize(inputs, width int) int { return (inputs + 1) * width }

// HeadSize is the number of parameters in the head.
func HeadSize(width int) int { return 2*width + 2 }

// Dense sets y to ReLU(x·weights + biases). A NaN stays a NaN.
func Dense(y, x, layer []float32, rows, inputs, width int) {
	multiply(&product{
		dst: y[:rows*width], start: layer[inputs*width:][:width], a: x[:rows*inputs], b: layer,
		m: rows, k: inputs, n: width, aRow: inputs, aCol: 1,
	})
}

// Head sets the score and the value of len(scores) rows of x.
func Head(scores, values, x, head []float32, width int) {
	project(scores, values[:len(scores)], x[:len(scores)*width], head[:HeadSize(width)], width)
}

// ReLUGrad sets dz to dy where the layer's output y is positive, and to zero elsewhere.
func ReLUGrad(dz, dy, y []float32, rows, width int) {
	gate(dz[:rows*width], dy[:rows*width], y[:rows*width])
}

// DenseParamGrad sets grad, laid out as the layer is, from the layer's input and the
// result of ReLUGrad.
func DenseParamGrad(grad, x, dz []float32, rows, inputs, width int) {
	clear(grad[:DenseSize(inputs, width)])
	weights, biases := grad[:inputs*width], grad[inputs*width:][:width]
	for row := 0; row < rows; row += gradientRows {
		k := min(gradientRows, rows-row)
		b := dz[row*width:][:k*width]
		multiply(&product{
			dst: weights, start: weights, a: x[row*inputs:][:k*inputs], b: b,
			m: inputs, k: k, n: width, startRow: width, aRow: 1, aCol: inputs, floor: noFloor,
		})
		multiply(&product{dst: biases, start: biases, a: one[:], b: b, m: 1, k: k, n: width, floor: noFloor})
	}
}

// DenseInputGrad sets dx for a layer whose inputs are as many as its width.
// It overwrites scratch, which holds width × width numbers.
func DenseInputGrad(dx, dz, layer, scratch []float32, rows, width int) {
	transposed := scratch[:width*width]
	for i := range width {
		for j, w := range layer[i*width:][:width] {
			transposed[j*width+i] = w
		}
	}
	multiply(&product{
		dst: dx[:rows*width], start: zeros[:width], a: dz[:rows*width], b: transposed,
		m: rows, k: width, n: width, aRow: width, aCol: 1, floor: noFloor,
	})
}

// HeadParamGrad sets grad, laid out as the head is. The first half of dy belongs to the
// scores and the second to the values; each half may be longer than rows.
func HeadParamGrad(grad, x, dy []float32, rows, width int) {
	half := len(dy) / 2
	multiply(&product{
		dst: grad[:2*width], start: zeros[:width], a: dy[: half+rows : len(dy)], b: x[:rows*width],
		m: 2, k: rows, n: width, aRow: half, aCol: 1, floor: noFloor,
	})
	var score, value float32
	for row := range rows {
		score += dy[row]
		value += dy[half+row]
	}
	grad[2*width], grad[2*width+1] = score, value
}

// HeadInputGrad sets dx, from dy laid out as for HeadParamGrad.
func HeadInputGrad(dx, dy, head []float32, rows, width int) {
	half := len(dy) / 2
	multiply(&product{
		dst: dx[:rows*width], start: zeros[:width], a: dy[: half+rows : len(dy)], b: head[:2*width],
		m: rows, k: 2, n: width, aRow: 1, aCol: half, floor: noFloor,
	})
}

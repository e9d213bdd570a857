package kernel

// Forward keeps its activations on the stack, which Go clears at each call. So a small
// decision takes a small buffer, and the rows of a large one pass through in blocks.
const (
	smallScratch = 512
	largeScratch = 3*MaxWidth + 64 // a row of the widest network, or two full tiles at width 64
)

// Forward runs len(scores) rows of x through two dense layers and the head, which lie
// one after the other in params. It returns the sum of the rows' values.
//
// Leading columns that are the same in every row, such as the cluster's features, go
// through the first layer once. Each row's sum goes on from theirs, so no bit changes.
func Forward(scores, x, params []float32, inputs, width int) (valueSum float32) {
	if len(scores) == 0 {
		return 0
	}
	if (2*len(scores)+1)*width <= smallScratch {
		var scratch [smallScratch]float32
		return forward(scores, x, params, scratch[:], inputs, width)
	}
	var scratch [largeScratch]float32
	return forward(scores, x, params, scratch[:], inputs, width)
}

func forward(scores, x, params, scratch []float32, inputs, width int) (valueSum float32) {
	first, params := params[:DenseSize(inputs, width)], params[DenseSize(inputs, width):]
	second, head := params[:DenseSize(width, width)], params[DenseSize(width, width):]
	x = x[:len(scores)*inputs]

	common, scratch := scratch[:width], scratch[width:]
	shared := sharedColumns(x, inputs)
	multiply(&product{
		dst: common, start: first[inputs*width:], a: x, b: first,
		m: 1, k: shared, n: width, aCol: 1, floor: noFloor,
	})

	h1, h2 := scratch[:len(scratch)/2], scratch[len(scratch)/2:]
	block := len(h1) / width
	if len(scores) > block && block > tileRows {
		block -= block % tileRows
	}
	for len(scores) > 0 {
		rows := min(block, len(scores))
		multiply(&product{
			dst: h1, start: common, a: x[shared:], b: first[shared*width:],
			m: rows, k: inputs - shared, n: width, aRow: inputs, aCol: 1,
		})
		Dense(h2, h1, second, rows, width, width)
		values := h1[:rows]
		Head(scores[:rows], values, h2, head, width)
		for _, v := range values {
			valueSum += v
		}
		scores, x = scores[rows:], x[rows*inputs:]
	}
	return valueSum
}

package models

import "gorgonia.org/gorgonia"

// pooled lets each candidate see its rivals, as in Deep Sets (Zaheer et al., 2017): its second
// layer reads the candidate's own first layer, and the mean of that over the decision.
func pooled(d *decision) (scores, values *gorgonia.Node) {
	n := d.candidates()
	own := relu(d.linear("first", d.rows, d.hidden, 1))
	mean := matMul(d.constant(1/float32(n), n, n), own) // in every row
	const half = 0.7                                    // the second layer has two inputs, so each gets half the variance
	return d.head(relu(add(d.linear("own", own, d.hidden, half), d.linear("mean", mean, d.hidden, half))))
}

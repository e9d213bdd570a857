package kernel

// multiplyGo computes p four columns at a time, so that the sums stay in registers.
func multiplyGo(p *product) {
	for i := range p.m {
		dst, start := p.dst[i*p.n:][:p.n], p.start[i*p.startRow:][:p.n]
		for j := 0; j < p.n; j += 4 {
			s0, s1, s2, s3 := start[j], start[j+1], start[j+2], start[j+3]
			for k := range p.k {
				a, b := p.a[i*p.aRow+k*p.aCol], (*[4]float32)(p.b[k*p.n+j:])
				s0 += a * b[0]
				s1 += a * b[1]
				s2 += a * b[2]
				s3 += a * b[3]
			}
			dst[j], dst[j+1] = max(p.floor, s0), max(p.floor, s1)
			dst[j+2], dst[j+3] = max(p.floor, s2), max(p.floor, s3)
		}
	}
}

func projectGo(scores, values, x, head []float32, width int) {
	for row := range scores {
		score, value := head[2*width], head[2*width+1]
		for j, h := range x[row*width:][:width] {
			score += h * head[j]
			value += h * head[width+j]
		}
		scores[row], values[row] = score, value
	}
}

func gateGo(dz, dy, y []float32) {
	for i := range dz {
		if y[i] <= 0 {
			dz[i] = 0
		} else {
			dz[i] = dy[i]
		}
	}
}

// sharedColumnsGo counts the leading columns that are the same in every row of x.
func sharedColumnsGo(x []float32, inputs int) int {
	same := x[:inputs]
	for rest := x[inputs:]; len(rest) > 0; rest = rest[inputs:] {
		for j, v := range rest[:len(same)] {
			if v != same[j] {
				same = same[:j]
				break
			}
		}
	}
	return len(same)
}

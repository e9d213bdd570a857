package peak

// Sums is how many vectors a round adds to: enough to hide the latency of FMA on two ports.
const Sums = 12

// AVX2 runs rounds, at least one, on vectors of 8 floats.
func AVX2(rounds int)

// AVX512 runs rounds, at least one, on vectors of 16 floats.
func AVX512(rounds int)

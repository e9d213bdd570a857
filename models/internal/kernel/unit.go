package kernel

// A unit is the part of a processor that the kernels run on. The vector units all sum in
// one order and fuse each product with its sum, so they give the same numbers to the last
// bit. The portable code agrees with them to within rounding.
type unit int

const (
	portable unit = iota
	neon
	avx2
	avx512
)

// active is the widest unit of this processor. Only tests change it.
var active = available()[0]

func (u unit) String() string {
	return [...]string{portable: "portable", neon: "NEON", avx2: "AVX2", avx512: "AVX-512"}[u]
}

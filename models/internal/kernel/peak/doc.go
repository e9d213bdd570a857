// Package peak holds loops of nothing but fused multiply-adds, as the yardstick of the
// kernels' benchmark on x86. Go allows no assembly in a test's own files.
package peak

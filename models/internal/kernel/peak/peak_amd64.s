#include "textflag.h"

#define ADD4(x, s0, s1, s2, s3) \
	VFMADD231PS x, x, s0; \
	VFMADD231PS x, x, s1; \
	VFMADD231PS x, x, s2; \
	VFMADD231PS x, x, s3

// func AVX2(rounds int)
TEXT ·AVX2(SB), NOSPLIT, $0-8
	MOVQ rounds+0(FP), CX
	VZEROALL

round:
	ADD4(Y12, Y0, Y1, Y2, Y3)
	ADD4(Y12, Y4, Y5, Y6, Y7)
	ADD4(Y12, Y8, Y9, Y10, Y11)
	DECQ CX
	JNZ  round
	VZEROUPPER
	RET

// func AVX512(rounds int)
TEXT ·AVX512(SB), NOSPLIT, $0-8
	MOVQ rounds+0(FP), CX
	VZEROALL

round:
	ADD4(Z12, Z0, Z1, Z2, Z3)
	ADD4(Z12, Z4, Z5, Z6, Z7)
	ADD4(Z12, Z8, Z9, Z10, Z11)
	DECQ CX
	JNZ  round
	VZEROUPPER
	RET

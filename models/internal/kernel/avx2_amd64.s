//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// multiplyAVX2 works in tiles of up to 3 rows by 32 columns. A row of a tile is four
// vectors of sums: Y0-Y3, Y4-Y7 and Y8-Y11. Y12-Y14 hold one element from each row
// of a, and Y15 one vector of b. Strides and offsets are in bytes.
#define P        DX  // *product
#define DST      DI  // the tile's first row in dst
#define A        SI  // the same in a
#define START    R11 // the same in start
#define AROW     R8
#define ACOL     R9
#define WIDTH    R10 // the stride of b and of dst
#define STARTROW R14
#define ROWS     R12 // rows left
#define COLUMN   R13 // the tile's first column

#define LOAD(s0, s1, s2, s3) \
	VMOVUPS (AX), s0;   \
	VMOVUPS 32(AX), s1; \
	VMOVUPS 64(AX), s2; \
	VMOVUPS 96(AX), s3; \
	ADDQ    STARTROW, AX

// VMAXPS yields its first operand if either is NaN, so the sum goes first.
#define STORE(s0, s1, s2, s3) \
	VMAXPS  s0, Y15, s0; \
	VMAXPS  s1, Y15, s1; \
	VMAXPS  s2, Y15, s2; \
	VMAXPS  s3, Y15, s3; \
	VMOVUPS s0, (AX);    \
	VMOVUPS s1, 32(AX);  \
	VMOVUPS s2, 64(AX);  \
	VMOVUPS s3, 96(AX);  \
	ADDQ    WIDTH, AX

#define ADD1(offset, s0) \
	VMOVUPS     offset(BX), Y15; \
	VFMADD231PS Y15, Y12, s0

#define ADD2(offset, s0, s1) \
	ADD1(offset, s0); \
	VFMADD231PS Y15, Y13, s1

#define ADD3(offset, s0, s1, s2) \
	ADD2(offset, s0, s1); \
	VFMADD231PS Y15, Y14, s2

// BEGIN_SUM points AX into a and BX into b, counts k in CX, and leaves if k is zero.
#define BEGIN_SUM(empty) \
	MOVQ  A, AX;            \
	MOVQ  product_b(P), BX; \
	ADDQ  COLUMN, BX;       \
	MOVQ  product_k(P), CX; \
	TESTQ CX, CX;           \
	JZ    empty

#define NEXT_TERM(loop) \
	ADDQ ACOL, AX;  \
	ADDQ WIDTH, BX; \
	DECQ CX;        \
	JNZ  loop

#define BEGIN_STORE \
	VBROADCASTSS product_floor(P), Y15; \
	LEAQ         (DST)(COLUMN*1), AX

#define NEXT_TILE(loop) \
	ADDQ $128, COLUMN;  \
	CMPQ COLUMN, WIDTH; \
	JLT  loop

#define NEXT_ROW \
	ADDQ WIDTH, DST;      \
	ADDQ AROW, A;         \
	ADDQ STARTROW, START; \
	DECQ ROWS

// func multiplyAVX2(p *product)
TEXT ·multiplyAVX2(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), P
	MOVQ product_dst(P), DST
	MOVQ product_a(P), A
	MOVQ product_start(P), START
	MOVQ product_m(P), ROWS
	MOVQ product_aRow(P), AROW
	MOVQ product_aCol(P), ACOL
	MOVQ product_n(P), WIDTH
	MOVQ product_startRow(P), STARTROW
	SHLQ $2, AROW
	SHLQ $2, ACOL
	SHLQ $2, WIDTH
	SHLQ $2, STARTROW

rows:
	// One row has too few sums to hide the latency of FMA, so four rows go as 2 + 2.
	XORQ COLUMN, COLUMN
	CMPQ ROWS, $4
	JEQ  tile2
	CMPQ ROWS, $2
	JEQ  tile2
	JGT  tile3
	CMPQ ROWS, $1
	JEQ  tile1
	VZEROUPPER
	RET

tile3:
	LEAQ (START)(COLUMN*1), AX
	LOAD(Y0, Y1, Y2, Y3)
	LOAD(Y4, Y5, Y6, Y7)
	LOAD(Y8, Y9, Y10, Y11)
	BEGIN_SUM(store3)
	PCALIGN $32

sum3:
	VBROADCASTSS (AX), Y12
	VBROADCASTSS (AX)(AROW*1), Y13
	VBROADCASTSS (AX)(AROW*2), Y14
	ADD3(0, Y0, Y4, Y8)
	ADD3(32, Y1, Y5, Y9)
	ADD3(64, Y2, Y6, Y10)
	ADD3(96, Y3, Y7, Y11)
	NEXT_TERM(sum3)

store3:
	BEGIN_STORE
	STORE(Y0, Y1, Y2, Y3)
	STORE(Y4, Y5, Y6, Y7)
	STORE(Y8, Y9, Y10, Y11)
	NEXT_TILE(tile3)
	NEXT_ROW
	NEXT_ROW
	NEXT_ROW
	JMP rows

tile2:
	LEAQ (START)(COLUMN*1), AX
	LOAD(Y0, Y1, Y2, Y3)
	LOAD(Y4, Y5, Y6, Y7)
	BEGIN_SUM(store2)
	PCALIGN $32

sum2:
	VBROADCASTSS (AX), Y12
	VBROADCASTSS (AX)(AROW*1), Y13
	ADD2(0, Y0, Y4)
	ADD2(32, Y1, Y5)
	ADD2(64, Y2, Y6)
	ADD2(96, Y3, Y7)
	NEXT_TERM(sum2)

store2:
	BEGIN_STORE
	STORE(Y0, Y1, Y2, Y3)
	STORE(Y4, Y5, Y6, Y7)
	NEXT_TILE(tile2)
	NEXT_ROW
	NEXT_ROW
	JMP rows

tile1:
	LEAQ (START)(COLUMN*1), AX
	LOAD(Y0, Y1, Y2, Y3)
	BEGIN_SUM(store1)

sum1:
	VBROADCASTSS (AX), Y12
	ADD1(0, Y0)
	ADD1(32, Y1)
	ADD1(64, Y2)
	ADD1(96, Y3)
	NEXT_TERM(sum1)

store1:
	BEGIN_STORE
	STORE(Y0, Y1, Y2, Y3)
	NEXT_TILE(tile1)
	NEXT_ROW
	JMP rows

// PROJECT adds a vector of x, times each output's weights, to that output's sums.
#define PROJECT(offset, score, value) \
	VMOVUPS     offset(SI)(AX*1), Y4;        \
	VFMADD231PS offset(BX)(AX*1), Y4, score; \
	VFMADD231PS offset(DX)(AX*1), Y4, value

// func projectAVX2(scores, values, x, head []float32, width int)
TEXT ·projectAVX2(SB), NOSPLIT, $0-104
	MOVQ   scores_base+0(FP), DI
	MOVQ   scores_len+8(FP), CX
	MOVQ   values_base+24(FP), R8
	MOVQ   x_base+48(FP), SI
	MOVQ   head_base+72(FP), BX   // the score's weights
	MOVQ   width+96(FP), R9
	SHLQ   $2, R9
	LEAQ   (BX)(R9*1), DX         // the value's weights
	VMOVSD (DX)(R9*1), X5         // both biases
	TESTQ  CX, CX
	JZ     done

row:
	VXORPS Y0, Y0, Y0
	VXORPS Y1, Y1, Y1
	XORQ   AX, AX

columns:
	PROJECT(0, Y0, Y1)
	PROJECT(32, Y0, Y1)
	PROJECT(64, Y0, Y1)
	PROJECT(96, Y0, Y1)
	ADDQ $128, AX
	CMPQ AX, R9
	JLT  columns

	// Interleave the two vectors, then fold them down to [score, value].
	VUNPCKLPS    Y1, Y0, Y2
	VUNPCKHPS    Y1, Y0, Y3
	VADDPS       Y3, Y2, Y0
	VEXTRACTF128 $1, Y0, X1
	VADDPS       X1, X0, X0
	VMOVHLPS     X0, X0, X1
	VADDPS       X1, X0, X0
	VADDPS       X5, X0, X0
	VMOVSS       X0, (DI)
	VEXTRACTPS   $1, X0, (R8)
	ADDQ         $4, DI
	ADDQ         $4, R8
	ADDQ         R9, SI
	DECQ         CX
	JNZ          row

done:
	VZEROUPPER
	RET

// func gateAVX2(dz, dy, y []float32)
TEXT ·gateAVX2(SB), NOSPLIT, $0-72
	MOVQ   dz_base+0(FP), DI
	MOVQ   dz_len+8(FP), CX
	MOVQ   dy_base+24(FP), SI
	MOVQ   y_base+48(FP), BX
	VXORPS Y0, Y0, Y0
	XORQ   AX, AX
	JMP    test

vector:
	VCMPPS  $9, (BX)(AX*4), Y0, Y1 // not (0 >= y)
	VANDPS  (SI)(AX*4), Y1, Y1
	VMOVUPS Y1, (DI)(AX*4)
	ADDQ    $8, AX

test:
	CMPQ AX, CX
	JLT  vector
	VZEROUPPER
	RET

// func sharedColumnsAVX2(x []float32, inputs int) int
TEXT ·sharedColumnsAVX2(SB), NOSPLIT, $0-40
	MOVQ x_base+0(FP), SI
	MOVQ x_len+8(FP), DI
	MOVQ inputs+24(FP), R8
	LEAQ (SI)(DI*4), DI    // the end of x
	XORQ DX, DX            // columns found equal

vector:
	LEAQ     8(DX), AX
	CMPQ     AX, R8
	JGT      done
	LEAQ     (SI)(DX*4), BX
	VMOVDQU  (BX), Y0
	VPCMPEQD Y1, Y1, Y1

row:
	VPCMPEQD  (BX), Y0, Y2
	VPAND     Y2, Y1, Y1
	LEAQ      (BX)(R8*4), BX
	CMPQ      BX, DI
	JCS       row
	VMOVMSKPS Y1, AX
	NOTL      AX
	BSFL      AX, AX // the first column that differs, or 8
	ADDQ      AX, DX
	CMPQ      AX, $8
	JEQ       vector

done:
	MOVQ DX, ret+32(FP)
	VZEROUPPER
	RET

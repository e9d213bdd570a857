//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Go's assembler lacks these. Each works on four floats, and takes registers by number.
#define FADD4(m, n, d)  WORD $(0x4E20D400 | (m)<<16 | (n)<<5 | (d)) // d = n + m
#define FMAX4(m, n, d)  WORD $(0x4E20F400 | (m)<<16 | (n)<<5 | (d)) // d = max(n, m), or NaN
#define FCMLE4(n, d)    WORD $(0x6EA0D800 | (n)<<5 | (d))           // d = all ones where n <= 0

// multiplyNEON works in tiles of up to 3 rows by 32 columns. A row of a tile is eight
// vectors of sums: V0-V7, V8-V15 and V16-V23. V24-V26 hold one element from each row
// of a, V27-V30 half a row of b, and V31 the floor. Strides and offsets are in bytes.
#define PRODUCT  R0  // *product
#define DST      R1  // the tile's first row in dst
#define A        R2  // the same in a
#define START    R3  // the same in start
#define AROW     R4
#define ACOL     R5
#define WIDTH    R6  // the stride of b and of dst
#define STARTROW R7
#define ROWS     R8  // rows left
#define COLUMN   R9  // the tile's first column
#define TERMS    R10 // of the sum, left
#define LEFT     R11 // the left half of a row of start, b or dst
#define RIGHT    R12 // its right half

#define POINT(base) \
	ADD COLUMN, base, LEFT; \
	ADD $64, LEFT, RIGHT

// LEFTn and RIGHTn apply a macro to that half of each of n rows: its element of a, and its sums.
#define LEFT1(DO)  DO(V24, V0, V1, V2, V3)
#define LEFT2(DO)  LEFT1(DO); DO(V25, V8, V9, V10, V11)
#define LEFT3(DO)  LEFT2(DO); DO(V26, V16, V17, V18, V19)
#define RIGHT1(DO) DO(V24, V4, V5, V6, V7)
#define RIGHT2(DO) RIGHT1(DO); DO(V25, V12, V13, V14, V15)
#define RIGHT3(DO) RIGHT2(DO); DO(V26, V20, V21, V22, V23)

#define LOAD_LEFT(a, s0, s1, s2, s3)   VLD1.P (LEFT)(STARTROW), [s0.S4, s1.S4, s2.S4, s3.S4]
#define LOAD_RIGHT(a, s0, s1, s2, s3)  VLD1.P (RIGHT)(STARTROW), [s0.S4, s1.S4, s2.S4, s3.S4]
#define STORE_LEFT(a, s0, s1, s2, s3)  VST1.P [s0.S4, s1.S4, s2.S4, s3.S4], (LEFT)(WIDTH)
#define STORE_RIGHT(a, s0, s1, s2, s3) VST1.P [s0.S4, s1.S4, s2.S4, s3.S4], (RIGHT)(WIDTH)

#define ADD_HALF(a, s0, s1, s2, s3) \
	VFMLA V27.S4, a.S4, s0.S4; \
	VFMLA V28.S4, a.S4, s1.S4; \
	VFMLA V29.S4, a.S4, s2.S4; \
	VFMLA V30.S4, a.S4, s3.S4

// R13-R15 walk along the tile's rows of a.
#define A1 VLD1R.P (R13)(ACOL), [V24.S4]
#define A2 A1; VLD1R.P (R14)(ACOL), [V25.S4]
#define A3 A2; VLD1R.P (R15)(ACOL), [V26.S4]

#define FLOOR_HALF(s) FMAX4(31, s, s); FMAX4(31, s+1, s+1); FMAX4(31, s+2, s+2); FMAX4(31, s+3, s+3)
#define FLOOR1 FLOOR_HALF(0); FLOOR_HALF(4)
#define FLOOR2 FLOOR1; FLOOR_HALF(8); FLOOR_HALF(12)
#define FLOOR3 FLOOR2; FLOOR_HALF(16); FLOOR_HALF(20)

// TILES computes count rows, a tile at a time from left to right.
#define TILES(tile, sum, store, count, EACH_LEFT, EACH_RIGHT, LOAD_A, FLOOR) \
tile:                                                       \
	POINT(START);                                            \
	EACH_LEFT(LOAD_LEFT);                                    \
	EACH_RIGHT(LOAD_RIGHT);                                  \
	MOVD   A, R13;                                           \
	ADD    AROW, R13, R14;                                   \
	ADD    AROW, R14, R15;                                   \
	MOVD   product_b(PRODUCT), LEFT;                               \
	POINT(LEFT);                                             \
	MOVD   product_k(PRODUCT), TERMS;                              \
	CBZ    TERMS, store;                                     \
sum:                                                        \
	LOAD_A;                                                  \
	VLD1.P (LEFT)(WIDTH), [V27.S4, V28.S4, V29.S4, V30.S4];  \
	EACH_LEFT(ADD_HALF);                                     \
	VLD1.P (RIGHT)(WIDTH), [V27.S4, V28.S4, V29.S4, V30.S4]; \
	EACH_RIGHT(ADD_HALF);                                    \
	SUB    $1, TERMS;                                        \
	CBNZ   TERMS, sum;                                       \
store:                                                      \
	FLOOR;                                                   \
	POINT(DST);                                              \
	EACH_LEFT(STORE_LEFT);                                   \
	EACH_RIGHT(STORE_RIGHT);                                 \
	ADD    $128, COLUMN;                                     \
	CMP    WIDTH, COLUMN;                                    \
	BLT    tile;                                             \
	MOVD   $count, R13;                                      \
	B      advance

// func multiplyNEON(p *product)
TEXT ·multiplyNEON(SB), NOSPLIT, $0-8
	MOVD  p+0(FP), PRODUCT
	MOVD  product_dst(PRODUCT), DST
	MOVD  product_a(PRODUCT), A
	MOVD  product_start(PRODUCT), START
	MOVD  product_m(PRODUCT), ROWS
	MOVD  product_aRow(PRODUCT), AROW
	MOVD  product_aCol(PRODUCT), ACOL
	MOVD  product_n(PRODUCT), WIDTH
	MOVD  product_startRow(PRODUCT), STARTROW
	MOVWU product_floor(PRODUCT), R13
	VDUP  R13, V31.S4
	LSL   $2, AROW
	LSL   $2, ACOL
	LSL   $2, WIDTH
	LSL   $2, STARTROW
	MOVD  ZR, R13

advance: // by R13 rows
	MADD R13, DST, WIDTH, DST
	MADD R13, A, AROW, A
	MADD R13, START, STARTROW, START
	SUB  R13, ROWS
	MOVD ZR, COLUMN
	CMP  $2, ROWS
	BGT  tile3
	BEQ  tile2
	CBNZ ROWS, tile1
	RET

	TILES(tile1, sum1, store1, 1, LEFT1, RIGHT1, A1, FLOOR1)
	TILES(tile2, sum2, store2, 2, LEFT2, RIGHT2, A2, FLOOR2)
	TILES(tile3, sum3, store3, 3, LEFT3, RIGHT3, A3, FLOOR3)

// FOLD interleaves four sums of the score with four of the value, and adds them down to two of each.
#define FOLD(score, value, d) \
	VZIP1 value.S4, score.S4, V4.S4; \
	VZIP2 value.S4, score.S4, V5.S4; \
	FADD4(5, 4, d)

// projectNEON keeps eight sums for each output, and folds them in the order of projectAVX2.
//
// func projectNEON(scores, values, x, head []float32, width int)
TEXT ·projectNEON(SB), NOSPLIT, $0-104
	MOVD  scores_base+0(FP), R0
	MOVD  scores_len+8(FP), R1
	MOVD  values_base+24(FP), R2
	MOVD  x_base+48(FP), R3
	MOVD  head_base+72(FP), R4   // the score's weights
	MOVD  width+96(FP), R5
	ADD   R5<<2, R4, R6          // the value's weights
	ADD   R5<<2, R6, R7
	FMOVD (R7), F16              // both biases
	CBZ   R1, done

row:
	VEOR V0.B16, V0.B16, V0.B16
	VEOR V1.B16, V1.B16, V1.B16
	VEOR V2.B16, V2.B16, V2.B16
	VEOR V3.B16, V3.B16, V3.B16
	MOVD R4, R7
	MOVD R6, R8

columns:
	VLD1.P 32(R3), [V4.S4, V5.S4]
	VLD1.P 32(R7), [V6.S4, V7.S4]
	VLD1.P 32(R8), [V8.S4, V9.S4]
	VFMLA  V6.S4, V4.S4, V0.S4
	VFMLA  V7.S4, V5.S4, V1.S4
	VFMLA  V8.S4, V4.S4, V2.S4
	VFMLA  V9.S4, V5.S4, V3.S4
	CMP    R6, R7
	BNE    columns

	FOLD(V0, V2, 0)
	FOLD(V1, V3, 1)
	FADD4(1, 0, 0)
	VDUP   V0.D[1], V1.D2
	FADD4(1, 0, 0)
	FADD4(16, 0, 0)
	VST1.P V0.S[0], 4(R0)
	VST1.P V0.S[1], 4(R2)
	SUB    $1, R1
	CBNZ   R1, row

done:
	RET

// func gateNEON(dz, dy, y []float32)
TEXT ·gateNEON(SB), NOSPLIT, $0-72
	MOVD dz_base+0(FP), R0
	MOVD dz_len+8(FP), R1
	MOVD dy_base+24(FP), R2
	MOVD y_base+48(FP), R3
	VEOR V2.B16, V2.B16, V2.B16
	CBZ  R1, done

vector:
	VLD1.P 16(R3), [V0.S4]
	VLD1.P 16(R2), [V1.S4]
	FCMLE4(0, 0)
	VBIT   V0.B16, V2.B16, V1.B16
	VST1.P [V1.S4], 16(R0)
	SUB    $4, R1
	CBNZ   R1, vector

done:
	RET

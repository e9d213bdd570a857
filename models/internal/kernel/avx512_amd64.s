//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// multiplyAVX512 works in tiles of up to 6 rows. A tile is wide, 64 columns, if the width
// allows, and otherwise narrow, 32. Row r's sums start at Z(4r). Z24-Z27 hold a row of b,
// Z28 an element of a, and Z29 the floor. Strides and offsets are in bytes.
#define P        DX  // *product
#define DST      DI  // the tile's first row in dst
#define A        SI  // the same in a
#define START    R11 // the same in start
#define AROW     R8
#define ACOL     R9
#define WIDTH    R10 // the stride of b and of dst
#define AROW3    R14 // three times AROW
#define AROW5    R15
#define ROWS     R12 // rows left
#define COLUMN   R13 // the tile's first column

// ROWSn applies a macro to each of n rows: its element of a, and its sums.
#define ROWS1(DO) DO((AX), Z0, Z1, Z2, Z3)
#define ROWS2(DO) ROWS1(DO); DO((AX)(AROW*1), Z4, Z5, Z6, Z7)
#define ROWS3(DO) ROWS2(DO); DO((AX)(AROW*2), Z8, Z9, Z10, Z11)
#define ROWS4(DO) ROWS3(DO); DO((AX)(AROW3*1), Z12, Z13, Z14, Z15)
#define ROWS5(DO) ROWS4(DO); DO((AX)(AROW*4), Z16, Z17, Z18, Z19)
#define ROWS6(DO) ROWS5(DO); DO((AX)(AROW5*1), Z20, Z21, Z22, Z23)

#define LOAD_NARROW(a, s0, s1, s2, s3) \
	VMOVUPS (AX), s0;   \
	VMOVUPS 64(AX), s1; \
	LEAQ    (AX)(CX*4), AX

#define LOAD_WIDE(a, s0, s1, s2, s3) \
	VMOVUPS 128(AX), s2; \
	VMOVUPS 192(AX), s3; \
	LOAD_NARROW(a, s0, s1, s2, s3)

#define B_NARROW \
	VMOVUPS (BX)(CX*1), Z24; \
	VMOVUPS 64(BX)(CX*1), Z25

#define B_WIDE \
	B_NARROW;                   \
	VMOVUPS 128(BX)(CX*1), Z26; \
	VMOVUPS 192(BX)(CX*1), Z27

#define ADD_NARROW(a, s0, s1, s2, s3) \
	VBROADCASTSS a, Z28;       \
	VFMADD231PS  Z24, Z28, s0; \
	VFMADD231PS  Z25, Z28, s1

#define ADD_WIDE(a, s0, s1, s2, s3) \
	ADD_NARROW(a, s0, s1, s2, s3); \
	VFMADD231PS Z26, Z28, s2;      \
	VFMADD231PS Z27, Z28, s3

// VMAXPS yields its first operand if either is NaN, so the sum goes first.
#define STORE(offset, s) \
	VMAXPS  s, Z29, s; \
	VMOVUPS s, offset(AX)

#define STORE_NARROW(a, s0, s1, s2, s3) \
	STORE(0, s0);  \
	STORE(64, s1); \
	ADDQ WIDTH, AX

#define STORE_WIDE(a, s0, s1, s2, s3) \
	STORE(128, s2); \
	STORE(192, s3); \
	STORE_NARROW(a, s0, s1, s2, s3)

// TILES computes count rows, a tile at a time from left to right. BX points past the end of b,
// and CX rises to zero, so that one addition both walks down b and counts.
#define TILES(tile, sum, store, count, EACH, bytes, LOAD_ROW, LOAD_B, ADD_ROW, STORE_ROW) \
tile:                             \
	LEAQ  (START)(COLUMN*1), AX;   \
	MOVQ  product_startRow(P), CX; \
	EACH(LOAD_ROW);                \
	MOVQ  A, AX;                   \
	MOVQ  product_k(P), CX;        \
	IMULQ WIDTH, CX;               \
	MOVQ  product_b(P), BX;        \
	ADDQ  COLUMN, BX;              \
	ADDQ  CX, BX;                  \
	NEGQ  CX;                      \
	JZ    store;                   \
	PCALIGN $32;                   \
sum:                              \
	LOAD_B;                        \
	EACH(ADD_ROW);                 \
	ADDQ  ACOL, AX;                \
	ADDQ  WIDTH, CX;               \
	JNZ   sum;                     \
store:                            \
	LEAQ  (DST)(COLUMN*1), AX;     \
	EACH(STORE_ROW);               \
	ADDQ  $bytes, COLUMN;          \
	CMPQ  COLUMN, WIDTH;           \
	JLT   tile;                    \
	MOVQ  $count, CX;              \
	JMP   advance

#define NARROW(tile, sum, store, count, EACH) \
	TILES(tile, sum, store, count, EACH, 128, LOAD_NARROW, B_NARROW, ADD_NARROW, STORE_NARROW)

#define WIDE(tile, sum, store, count, EACH) \
	TILES(tile, sum, store, count, EACH, 256, LOAD_WIDE, B_WIDE, ADD_WIDE, STORE_WIDE)

// CHOOSE picks the height of the next tiles. Few rows have too few sums to hide the
// latency of FMA, so seven, eight or nine go as four and the rest.
#define CHOOSE(tile1, tile2, tile3, tile4, tile5, tile6) \
	CMPQ ROWS, $9; \
	JGT  tile6;    \
	CMPQ ROWS, $6; \
	JGT  tile4;    \
	JEQ  tile6;    \
	CMPQ ROWS, $4; \
	JGT  tile5;    \
	JEQ  tile4;    \
	CMPQ ROWS, $2; \
	JGT  tile3;    \
	JEQ  tile2;    \
	JMP  tile1

// func multiplyAVX512(p *product)
TEXT ·multiplyAVX512(SB), NOSPLIT, $0-8
	MOVQ         p+0(FP), P
	MOVQ         product_dst(P), DST
	MOVQ         product_a(P), A
	MOVQ         product_start(P), START
	MOVQ         product_m(P), ROWS
	MOVQ         product_aRow(P), AROW
	MOVQ         product_aCol(P), ACOL
	MOVQ         product_n(P), WIDTH
	VBROADCASTSS product_floor(P), Z29
	SHLQ         $2, AROW
	SHLQ         $2, ACOL
	SHLQ         $2, WIDTH
	LEAQ         (AROW)(AROW*2), AROW3
	LEAQ         (AROW)(AROW*4), AROW5
	XORQ         CX, CX

advance: // by CX rows
	SUBQ  CX, ROWS
	JLE   done
	MOVQ  WIDTH, AX
	IMULQ CX, AX
	ADDQ  AX, DST
	MOVQ  AROW, AX
	IMULQ CX, AX
	ADDQ  AX, A
	IMULQ product_startRow(P), CX
	LEAQ  (START)(CX*4), START
	XORQ  COLUMN, COLUMN
	TESTQ $128, WIDTH
	JZ    wide
	CHOOSE(narrow1, narrow2, narrow3, narrow4, narrow5, narrow6)

wide:
	CHOOSE(wide1, wide2, wide3, wide4, wide5, wide6)

	NARROW(narrow1, narrowSum1, narrowStore1, 1, ROWS1)
	NARROW(narrow2, narrowSum2, narrowStore2, 2, ROWS2)
	NARROW(narrow3, narrowSum3, narrowStore3, 3, ROWS3)
	NARROW(narrow4, narrowSum4, narrowStore4, 4, ROWS4)
	NARROW(narrow5, narrowSum5, narrowStore5, 5, ROWS5)
	NARROW(narrow6, narrowSum6, narrowStore6, 6, ROWS6)
	WIDE(wide1, wideSum1, wideStore1, 1, ROWS1)
	WIDE(wide2, wideSum2, wideStore2, 2, ROWS2)
	WIDE(wide3, wideSum3, wideStore3, 3, ROWS3)
	WIDE(wide4, wideSum4, wideStore4, 4, ROWS4)
	WIDE(wide5, wideSum5, wideStore5, 5, ROWS5)
	WIDE(wide6, wideSum6, wideStore6, 6, ROWS6)

done:
	VZEROUPPER
	RET

#include "go_asm.h"
#include "textflag.h"

// MOVE moves the 32 bytes at AT of the element.
#define MOVE(AT) \
	MOVOU AT(BX), X0    \
	MOVOU AT+16(BX), X1 \
	MOVOU X0, AT(DI)    \
	MOVOU X1, AT+16(DI)

// func snappyRun(dst, src *byte, d, s, dEnd int, tags *[256]snappyTag) (dNext, sNext int)
//
//	SI   just past the element's tag    R10  dst
//	DI   where its bytes go             R11  DI's limit
//	BX   where they come from           R13  tags
//	AX   its tag
//	R8   its offset
//	R9   its length
//	DX   its bytes after the tag
//
// No jump of the main loop touches a 32-byte boundary, which Skylake and its kin punish.
TEXT ·snappyRun(SB), NOSPLIT, $0-64
	MOVQ    dst+0(FP), R10
	MOVQ    src+8(FP), AX
	MOVQ    d+16(FP), DI
	MOVQ    s+24(FP), SI
	MOVQ    dEnd+32(FP), R11
	MOVQ    tags+40(FP), R13
	ADDQ    R10, DI
	ADDQ    R10, R11
	LEAQ    1(AX)(SI*1), SI
	MOVBLZX -1(SI), AX
	PCALIGN $64

next:
	MOVWLZX (SI), R8
	ANDL    snappyTag_mask(R13)(AX*8), R8   // the two bytes past mask meet zeros
	ORL     snappyTag_high(R13)(AX*8), R8
	MOVWLZX snappyTag_length(R13)(AX*8), R9
	MOVQ    DI, BX
	SUBQ    R8, BX
	CMPQ    BX, R10
	JLT     stop
	LEAL    4(AX), CX
	SHRL    $2, CX
	MOVL    AX, DX
	ANDL    $3, DX
	CMOVLEQ CX, DX
	CMOVQEQ SI, BX
	CMPL    R8, R9
	JB      overlap

	// Bytes past the length are overwritten by later elements.
	MOVE(0)
	CMPL R9, $32
	JA   long

advance:
	MOVBLZX (SI)(DX*1), AX
	LEAQ    1(SI)(DX*1), SI
	ADDQ    R9, DI
	CMPQ    DI, R11
	JB      next

stop:
	SUBQ R10, DI
	SUBQ src+8(FP), SI
	DECQ SI
	MOVQ DI, dNext+48(FP)
	MOVQ SI, sNext+56(FP)
	RET

long:
	MOVE(32)
	JMP advance

	// The copy repeats its own output. The tags that are left to the caller come here too, with no offset.
overlap:
	TESTL R8, R8
	JZ    stop
	XORL  CX, CX

	// Each move doubles the pattern, and so the offset.
repeat:
	MOVOU (BX), X0
	MOVOU X0, (DI)(CX*1)
	CMPL  R8, $16
	JAE   wide
	ADDL  R8, CX
	ADDL  R8, R8
	CMPL  CX, R9
	JB    repeat
	JMP   advance

wide:
	ADDQ $16, BX
	ADDL $16, CX
	CMPL CX, R9
	JB   repeat
	JMP  advance

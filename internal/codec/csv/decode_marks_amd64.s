#include "textflag.h"

// SPREAD fills each byte of X with the byte in AX.
#define SPREAD(X) \
	IMULL  $0x01010101, AX \
	MOVD   AX, X           \
	PSHUFD $0, X, X

// MARK adds to BX the marks of the 16 bytes at AT(SI).
#define MARK(AT) \
	MOVOU    AT(SI), X4 \
	MOVO     X4, X5     \
	MOVO     X4, X6     \
	MOVO     X4, X7     \
	PCMPEQB  X0, X4     \
	PCMPEQB  X1, X5     \
	PCMPEQB  X2, X6     \
	PCMPEQB  X3, X7     \
	POR      X5, X4     \
	POR      X7, X6     \
	POR      X6, X4     \
	PMOVMSKB X4, AX     \
	SHLQ     $AT, AX    \
	ORQ      AX, BX

// func markSpans(marks []uint64, data []byte, delimiter byte)
TEXT ·markSpans(SB), NOSPLIT, $0-49
	MOVQ    marks_base+0(FP), DI
	MOVQ    marks_len+8(FP), CX
	MOVQ    data_base+24(FP), SI
	MOVBLZX delimiter+48(FP), AX
	SPREAD(X0)
	MOVL    $0x22, AX
	SPREAD(X1)
	MOVL    $0x0a, AX
	SPREAD(X2)
	MOVL    $0x0d, AX
	SPREAD(X3)

next:
	TESTQ CX, CX
	JZ    done
	XORQ  BX, BX
	MARK(0)
	MARK(16)
	MARK(32)
	MARK(48)
	MOVQ  BX, (DI)
	ADDQ  $64, SI
	ADDQ  $8, DI
	DECQ  CX
	JMP   next

done:
	RET

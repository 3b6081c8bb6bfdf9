/* Makes the file FILE a run of bytes from NAME to NAME_end. */
#define JOIN(name, suffix) name##suffix
#define END(name) JOIN(name, _end)

	.section .rodata
	.balign 8
	.globl NAME, END(NAME)
NAME:
	.incbin FILE
END(NAME):
	.byte 0
	.section .note.GNU-stack, "", @progbits

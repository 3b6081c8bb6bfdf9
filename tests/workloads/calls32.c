/* A 32-bit program with no C library. In the 64-bit table, its calls would be writev and write. */
enum { EXIT = 1, GETPID = 20 };

static void call(int number)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(0) : "memory");
}

void _start(void)
{
	for (int i = 0; i < 25; i++)
		call(GETPID);
	call(EXIT);
}

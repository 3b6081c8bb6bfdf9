/* Calls whose arguments are hard to see. The first argument picks the kind. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The text, in a page that has never been touched. */
static char *unread(const char *text)
{
	int fd = memfd_create("text", 0);

	if (write(fd, text, strlen(text) + 1) < 0)
		exit(1);
	return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
}

static void *exec_true(void *unused)
{
	execl("/bin/true", "true", "from a thread", NULL);
	return NULL;
}

static void use_unread_strings(void)
{
	if (open(unread("/dev/null"), O_RDONLY) < 0 || write(1, unread("late\n"), 5) < 0)
		exit(1);
	execl(unread("/no/such/program"), "missing", NULL);
	execl(unread("/bin/true"), unread("true"), unread("word"), NULL);
}

static void exec_in_folder(void)
{
	char *words[] = {"true", "at", NULL};

	dup2(open("/usr/bin", O_PATH), 9);
	syscall(SYS_execveat, 9, "missing", words, NULL, 0);
	syscall(SYS_execveat, 9, "true", words, NULL, 0);
}

/* A 64-bit program can make a call from the 32-bit table too. There, 146 is writev. */
static int make_32_bit_call(void)
{
	long result = 1;
#ifdef __x86_64__
	unsigned *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	low[0] = (unsigned)(long)memcpy(low + 2, "narrow\n", 7);
	low[1] = 7;
	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(146), "b"(1), "c"(low), "d"(1)
			 : "memory", "r8", "r9", "r10", "r11");
#endif
	return result != 7;
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (strcmp(kind, "32-bit") == 0)
		return make_32_bit_call();
	if (strcmp(kind, "unread") == 0)
		use_unread_strings();
	if (strcmp(kind, "execveat") == 0)
		exec_in_folder();
	if (strcmp(kind, "thread") == 0 && pthread_create(&thread, NULL, exec_true, NULL) == 0)
		pthread_join(thread, NULL);
	return 1;
}

/* The names of the kernel's gfp_t flags, for printf's %gr. */
#include "script/runtime/runtime.h"

/* These bits have kept their places from Linux 5.10 on. Others are shown as a number. */
enum {
	DMA = 1 << 0,
	HIGHMEM = 1 << 1,
	DMA32 = 1 << 2,
	MOVABLE = 1 << 3,
	RECLAIMABLE = 1 << 4,
	HIGH = 1 << 5,
	IO = 1 << 6,
	FS = 1 << 7,
	ZERO = 1 << 8,
	DIRECT_RECLAIM = 1 << 10,
	KSWAPD_RECLAIM = 1 << 11,
	WRITE = 1 << 12,
	NOWARN = 1 << 13,
	RETRY_MAYFAIL = 1 << 14,
	NOFAIL = 1 << 15,
	NORETRY = 1 << 16,
	MEMALLOC = 1 << 17,
	COMP = 1 << 18,
	NOMEMALLOC = 1 << 19,
	HARDWALL = 1 << 20,
	THISNODE = 1 << 21,
	ACCOUNT = 1 << 22,

	NOIO = DIRECT_RECLAIM | KSWAPD_RECLAIM,
	NOFS = NOIO | IO,
	KERNEL = NOFS | FS,
	KERNEL_ACCOUNT = KERNEL | ACCOUNT,
	USER = KERNEL | HARDWALL,
	HIGHUSER = USER | HIGHMEM,
	HIGHUSER_MOVABLE = HIGHUSER | MOVABLE,
	TRANSHUGE_LIGHT = (HIGHUSER_MOVABLE | COMP | NOMEMALLOC | NOWARN) & ~NOIO,
	TRANSHUGE = TRANSHUGE_LIGHT | DIRECT_RECLAIM,
	ATOMIC = HIGH | KSWAPD_RECLAIM,
	NOWAIT = KSWAPD_RECLAIM | NOWARN,
};

#define SET(flags)                                                                                 \
	{                                                                                          \
		.name = "GFP_" #flags, .bits = (flags)                                             \
	}
#define BIT(flag)                                                                                  \
	{                                                                                          \
		.name = "__GFP_" #flag, .bits = (flag)                                             \
	}

/* In the kernel's own order, where a set comes before its parts. */
static const struct {
	const char *name;
	uint64_t bits;
} names[] = {
	SET(TRANSHUGE),
	SET(TRANSHUGE_LIGHT),
	SET(HIGHUSER_MOVABLE),
	SET(HIGHUSER),
	SET(USER),
	SET(KERNEL_ACCOUNT),
	SET(KERNEL),
	SET(NOFS),
	SET(ATOMIC),
	SET(NOIO),
	SET(NOWAIT),
	SET(DMA),
	BIT(HIGHMEM),
	SET(DMA32),
	BIT(HIGH),
	BIT(IO),
	BIT(FS),
	BIT(ZERO),
	BIT(DIRECT_RECLAIM),
	BIT(KSWAPD_RECLAIM),
	BIT(WRITE),
	BIT(NOWARN),
	BIT(RETRY_MAYFAIL),
	BIT(NOFAIL),
	BIT(NORETRY),
	BIT(MEMALLOC),
	BIT(COMP),
	BIT(NOMEMALLOC),
	BIT(HARDWALL),
	BIT(THISNODE),
	BIT(ACCOUNT),
	BIT(MOVABLE),
	BIT(RECLAIMABLE),
};

void allocation_flags_append(struct bytes *out, uint64_t flags)
{
	const char *between = "";

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		if ((flags & names[i].bits) != names[i].bits)
			continue;
		bytes_printf(out, "%s%s", between, names[i].name);
		flags &= ~names[i].bits;
		between = "|";
	}
	if (flags || !*between)
		bytes_printf(out, "%s%#lx", between, flags);
}

/* The notes that the rows of KUtrace's JSON become. */
#pragma once

#include "trace/import/importer.h"

/* Those up to ROW_SCHEDULER are spans on a CPU, and b is their duration. */
enum row_kind {
	ROW_USER, /* or idle; comm */
	ROW_CALL, /* other_tid is its id; a the result | its first argument << 32 */
	ROW_FAULT,
	ROW_IRQ, /* a its id; names[0] or NULL */
	ROW_SCHEDULER,
	ROW_WAKE, /* other_tid; a the CPU that it runs on next */
	ROW_WAIT, /* of tid, on no CPU; a the reason's letter */
	ROW_MARK, /* names[0] */
	ROW_END,  /* of a CPU's last span */
};

/* The survey puts these on the last span before a thread leaves its CPU. */
enum {
	THEN_SLEEPS = 1 << 0,
	THEN_WAITS_FOR_DISK = 1 << 1,
	THEN_WAITS_FOR_NET = 1 << 2,
	THEN_WAITS_FOR_PIPE = 1 << 3,
};

/* kutrace_rows.c */
int kutrace_read(struct importer *importer, struct error *err);

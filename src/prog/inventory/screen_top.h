/* The live table of programs. */
#pragma once

#include "output/document.h"
#include "prog/inventory/activity.h"

struct top_screen {
	struct activity *activity;
	uint64_t interval_ns;
	uint64_t duration_ns; /* 0: until the user leaves */
	/* Measures a program and describes it. */
	int (*profile)(uint32_t id, struct document *page, struct error *err);
};

/* The screen must be open. */
int screen_top(const struct top_screen *top, struct error *err);

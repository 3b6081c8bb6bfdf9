/* What an EVENT_FUNCTION says, and so what the cookie of its probe holds. */
#pragma once

/* The event's aux. One instruction can be several of the first three, in this order. */
enum function_flag {
	FUNCTION_ENTERS = 1 << 0,
	FUNCTION_RESTARTS = 1 << 1, /* the frame's next entry goes on with the same call */
	FUNCTION_RETURNS = 1 << 2,
	FUNCTION_IS_KERNEL = 1 << 3, /* it has no frame: calls nest within a thread */
	FUNCTION_IS_GO = 1 << 4,
	FUNCTION_MAY_ESCAPE = 1 << 5, /* it has a jump whose returns may not be probed */
	FUNCTION_HAS_TAIL_CALLS = 1 << 6,
};

/* A cookie is the flags, and above them the id of the function that the probe enters. */
enum { FUNCTION_FLAG_BITS = 8 };

/* Ids count from 0. These two name what was asked for, and a warning about the probes. */
enum { FUNCTION_REQUESTS_ID = 1 << 24, FUNCTION_WARNING_ID };

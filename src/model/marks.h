/*
 * The named spans that programs mark. A mark ends its thread's span, so each of the model's spans
 * lies within one name. For the marks themselves, observe EVENT_MARK.
 */
#pragma once

#include "model/model.h"

/* The innermost named span that the thread is in, or NULL. It lasts until the next event. */
const char *model_span_name(const struct model *model, const struct thread *thread);

/* The name in an EVENT_MARK, which must hold a struct mark_record. */
static inline const char *mark_name(const struct event *event)
{
	return (const char *)event->payload + sizeof(struct mark_record);
}

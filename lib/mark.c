/* libhookline-mark: the functions of mark.h, for languages that cannot include a header. */
#define HOOKLINE_MARK_API __attribute__((visibility("default")))

#include <hookline/mark.h>

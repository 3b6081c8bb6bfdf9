/* The findings about tasks that hold each other up, where no request's steps have told of it. */
#pragma once

#include "analysis/why/finding.h"

void task_findings_add(struct why_context *context);

/* The command table. */
#include <string.h>

#include "cli/ask.h"

extern const struct command record_command;
extern const struct command top_command;
extern const struct command query_command;
extern const struct command capture_command;
extern const struct command compare_command;
extern const struct command view_command;
extern const struct command export_command;
extern const struct command import_command;
extern const struct command merge_command;
extern const struct command serve_command;
extern const struct command prog_list_command;
extern const struct command prog_top_command;
extern const struct command prog_overhead_command;
extern const struct command prog_profile_command;
extern const struct command prog_annotate_command;
extern const struct command run_command;
extern const struct command list_command;
extern const struct command tools_command;
extern const struct command doctor_command;
extern const struct command setup_command;
extern const struct command generate_command;

/* Each analysis is a command too, and is listed after the first of these. */
static const struct command *const others[] = {
	&record_command,	&top_command,	       &query_command,	       &capture_command,
	&compare_command,	&view_command,	       &export_command,	       &import_command,
	&merge_command,		&serve_command,	       &prog_list_command,     &prog_top_command,
	&prog_overhead_command, &prog_profile_command, &prog_annotate_command, &run_command,
	&list_command,		&tools_command,	       &doctor_command,	       &setup_command,
	&generate_command,
};

const struct command *const *commands_all(void)
{
	static VEC(const struct command *) all;

	if (all.count)
		return all.items;
	vec_push(&all, others[0]);
	for (const struct analysis *const *analysis = analyses; *analysis; analysis++)
		vec_push(&all, ask_command(*analysis));
	for (size_t i = 1; i < ARRAY_COUNT(others); i++)
		vec_push(&all, others[i]);
	vec_push(&all, NULL);
	return all.items;
}

struct listed_options command_options(const struct command *command)
{
	struct listed_options options = {0};
	const char *heading = "";

	for (size_t i = 0; i < MAX_OPTION_GROUPS; i++) {
		const struct option_group *group = &command->groups[i];

		for (const struct option_spec *spec = group->specs; spec && spec->name; spec++) {
			bool is_first = strcmp(group->title, heading) != 0;

			heading = group->title;
			vec_push(&options, (struct listed_option){spec, is_first ? heading : NULL});
		}
	}
	return options;
}

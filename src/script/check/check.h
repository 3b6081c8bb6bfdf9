/*
 * The checker gives each node its type, folds constants, and learns how each map is used. Types
 * only grow, so check.c goes over the script until they settle. The built-ins check their own
 * calls.
 */
#pragma once

#include "script/check/maps.h"
#include "script/probes/probe.h"

struct checker {
	struct script *script;
	struct program *program; /* NULL outside a block */
	struct point *point;
	struct probe_block *block;
	VEC(struct variable *) visible;
	const struct node *map_loop;
	int loop_depth;
	bool is_in_predicate;
	bool is_dead; /* in a branch that a constant rules out */
	/* A statement that fails is passed over, since a later pass may know the types it needs. */
	bool has_waited;	  /* for a map's type, in this block */
	struct variable *awaited; /* the first that this pass read before it had a type */
	bool has_changed_map;
	bool has_changed_variable;
	int mistakes;
	struct error mistake; /* the first failure that no waiting explains */
};

struct emitter;

struct builtin {
	const char *name;
	int least_arguments; /* IS_VALUE if it needs no brackets */
	int most_arguments;
	/* NULL for an aggregation, which is part of an assignment to a map. */
	const struct type *(*check)(struct checker *checker, struct node *call);
	/* Leaves a scalar in R0, and writes anything else to result. Unused for a constant. */
	void (*emit)(struct emitter *emitter, const struct node *call, struct place result);
	int detail; /* tells apart the built-ins that share those functions */
};

enum { IS_VALUE = -1, ANY_NUMBER = 64 };

/* Each ends with a zeroed one. */
extern const struct builtin task_builtins[], probe_builtins[], string_builtins[],
	address_builtins[], stack_builtins[], map_builtins[], output_builtins[], path_builtins[],
	meta_builtins[], lookup_builtins[], name_builtins[], parameter_builtins[],
	unsafe_builtins[], kernel_builtins[], packet_builtins[];

/* Returns NULL if there is none. miss may be NULL. */
const struct builtin *builtin_find(const char *name, bool is_call, struct near_miss *miss);

/* Checks every program, and plans the maps. */
void check_script(struct script *script);
/* Annotates a block for one program. */
void check_block(struct script *script, struct program *program, struct probe_block *block);
/* The value of a constant in a declaration. */
uint64_t check_alone(struct script *script, struct node *node);

/* Notes a failure in the checker, and goes on. node may be NULL. */
void check_statement(struct checker *checker, struct node *node);

/* These return the node's type. Each after the first fails unless the node is what it says. */
const struct type *check_any(struct checker *checker, struct node *node);
const struct type *check_value(struct checker *checker, struct node *node);
/* An integer or a pointer. */
const struct type *check_scalar(struct checker *checker, struct node *node);
/* The same, or an array or string, which decays to its address. */
const struct type *check_address(struct checker *checker, struct node *node);
const struct type *check_string(struct checker *checker, struct node *node);
uint64_t check_constant(struct checker *checker, struct node *node);
const char *check_text(struct checker *checker, struct node *node);

/* The type that a node names, or else that of its value. For a map with keys, the key's. */
const struct type *check_type_of(struct checker *checker, struct node *node);
/* A pointer to a record such as "struct sock". */
void check_pointer_to(struct checker *checker, struct node *node, const char *record);
/* Fails without --unsafe. */
void check_unsafe(struct script *script, const struct node *call);
/* Fails if the command line names a parameter that no getopt() has asked for. */
void check_named_parameters(struct script *script);

void check_count(struct script *script, const struct node *call);

const struct type *annotate_number(struct node *node, const struct type *type, uint64_t value);
const struct type *annotate_text(struct script *script, struct node *node, const char *text);
/* Gives a node the value of another, if that is known. Returns the other's type. */
const struct type *annotate_same(struct node *node, const struct node *other);
/* A number if the text is one, and otherwise a string. */
const struct type *annotate_parameter(struct script *script, struct node *node, const char *text);
_Noreturn void fail_type(struct checker *checker, const struct node *node, const char *wanted);

/* Whether an operation on these types works on signed values. */
bool operation_is_signed(const struct operator_spec *operation, const struct type *left,
			 const struct type *right);
const struct type *check_arithmetic(struct checker *checker, const struct node *node,
				    const struct type *left);
const struct type *check_binary(struct checker *checker, struct node *node);
const struct type *check_unary(struct checker *checker, struct node *node);
const struct type *check_cast(struct checker *checker, struct node *node);
const struct type *check_field(struct checker *checker, struct node *node);
const struct type *check_index(struct checker *checker, struct node *node);
/* An array becomes a pointer to its first item. */
const struct type *check_decay(struct script *script, struct node *node);
/* A block, or an if, as a value. */
const struct type *check_sequence_value(struct checker *checker, struct node *node);
const struct type *check_if_value(struct checker *checker, struct node *node);

const struct type *check_variable(struct checker *checker, struct node *node);
const struct type *check_update(struct checker *checker, struct node *node);
void check_let(struct checker *checker, struct node *node);
/* Brings a new variable into scope, with a type that may be NULL. */
void variable_declare(struct checker *checker, struct node *node, const struct type *type);
/* Declares the variable if need be, and makes it hold the type. */
void variable_assign(struct checker *checker, struct node *target, const struct type *type);
/* args.NAME, argN or retval. Returns NULL if the node is none of them. */
const struct type *check_argument(struct checker *checker, struct node *node);

/* A map as a whole, without a key. */
struct script_map *check_whole_map(struct checker *checker, struct node *node);
/* The map of an element, such as @name[key]. key is NULL for none. */
struct script_map *check_element(struct checker *checker, struct node *node, struct node *key);
/* The type of its keys, which is void if it has none. */
const struct type *check_map_key(struct checker *checker, const struct node *node);
/* The type that reading the map gives. */
const struct type *check_map_read(struct checker *checker, const struct node *node);
/* The function, if the node is a call such as count() or hist(); otherwise NULL. */
const struct builtin *aggregation_called(const struct node *node);
void check_map_assignment(struct checker *checker, struct node *node);
const struct type *check_map_update(struct checker *checker, struct node *node);

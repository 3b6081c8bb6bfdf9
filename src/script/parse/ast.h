/* A script as a tree. The parser builds it; the checker annotates it anew for each program. */
#pragma once

#include "script/check/type.h"

enum node_kind {
	NODE_NUMBER,
	NODE_STRING,	/* name */
	NODE_PARAMETER, /* $number */
	NODE_WORD,	/* a built-in value or a constant */
	NODE_VARIABLE,
	NODE_MAP,      /* name[left], where left may be NULL */
	NODE_CALL,     /* name(items) */
	NODE_TUPLE,    /* (items), or with labels a record */
	NODE_UNARY,    /* name left */
	NODE_BINARY,   /* left operation right */
	NODE_CAST,     /* (third)left */
	NODE_TYPE,     /* written, or else typeof(left) and number stars */
	NODE_FIELD,    /* left.name or left->name; a tuple's has no name but a number */
	NODE_INDEX,    /* left[right] */
	NODE_ASSIGN,   /* left = right */
	NODE_UPDATE,   /* left operation= right, and also ++ and -- */
	NODE_LET,      /* let left: third = right */
	NODE_SEQUENCE, /* { items right }, where right, if there is one, is its value */
	NODE_IF,       /* if (left) right else third, and left ? right : third */
	NODE_WHILE,    /* while (left) { right; third }, where continue skips only right */
	NODE_UNROLL,   /* unroll (left) right */
	NODE_FOR,      /* for (left : third) right */
	NODE_JUMP,     /* name is break, continue or return, which may have a value in left */
};

enum operation_class { OPERATION_ARITHMETIC, OPERATION_COMPARISON, OPERATION_LOGIC };

struct operator_spec {
	const char *text;
	int precedence;
	enum operation_class class;
	uint8_t code;	     /* in BPF, on unsigned values; for logic, BPF_AND or BPF_OR */
	uint8_t signed_code; /* the same where the sign makes no difference */
};

struct variable {
	const char *name;
	unsigned expansion;
	const struct type *type; /* NULL until it is first given a value */
	bool is_fixed;		 /* declared with its type */
	bool is_awaited;	 /* it was read before it had a type */
	bool is_in_predicate;
	bool is_out_of_scope;
	const struct node *loop; /* the loop over a map that it belongs to, or NULL */
	/* The verifier of older kernels would take a callback's one pass for all its passes. */
	bool is_set_in_callback;
	struct place {
		uint8_t base; /* a register */
		int32_t offset;
	} place;
};

/* Where a probe keeps an argument. */
struct argument {
	enum {
		ARGUMENT_IN_CONTEXT, /* the value, or the array, lies at offset */
		ARGUMENT_DATA_LOC,   /* the word at offset says where in the context the data is */
		ARGUMENT_REL_LOC,    /* the same, counted from the end of that word */
		ARGUMENT_CONSTANT,   /* it is displacement */
		ARGUMENT_IN_MEMORY,  /* at the register at offset + displacement + scale * index */
	} kind;
	const char *name;
	const char *declaration; /* as the kernel writes it, where type is found only on use */
	const char *source_type; /* as a program's source spells it, for listings; or NULL */
	size_t size_bytes;	 /* with the declaration */
	bool is_signed;		 /* the same */
	const struct type *type; /* NULL without a declaration if it cannot be read */
	int offset;
	int index_offset;
	int scale;
	int64_t displacement;
};

struct node {
	enum node_kind kind;
	struct position at;
	int depth;
	unsigned expansion; /* the use of a macro that a variable belongs to, or 0 */
	const char *name;
	uint64_t number;
	const struct operator_spec *operation;
	const struct type *written;
	bool is_postfix;
	struct node *left, *right, *third;
	VEC(struct node *) items;
	const char *const *labels; /* one for each item of a record */

	struct annotation {
		const struct type *type;
		bool is_constant;
		uint64_t value;
		const char *text;	  /* of a constant string */
		const struct node *tuple; /* of constants, which this node is the same as */
		const struct type *array; /* what it was before it decayed to a pointer */
		bool is_argument;	  /* of the probe */
		struct argument argument;
		struct type_field field;
		bool is_flexible; /* an array of one item that ends its struct, and may have more */
		unsigned hops;	  /* pointers to pointers on the way to a field */
		size_t bound;	  /* what an index must be below, or 0 */
		const struct builtin *builtin;
		struct script_map *map;
		struct variable *variable;
		const struct script_format *format;
	} is;
	struct variable *declared; /* lasts while the checker repeats itself on one program */
	unsigned declared_for;
};

static inline bool is_whole_map(const struct node *node)
{
	return node->kind == NODE_MAP && !node->left;
}

static inline bool is_call_of(const struct node *node, const char *name)
{
	return node->kind == NODE_CALL && is_same(node->name, name);
}

/* Whether the checker has worked out its value, so that nothing of it is left to run. */
static inline bool is_known(const struct node *node)
{
	return node->is.is_constant || node->is.text || node->is.tuple;
}

static inline bool is_known_to_be(const struct node *node, bool truth)
{
	if (node->is.is_constant)
		return !!node->is.value == truth;
	return node->is.text && !!*node->is.text == truth;
}

struct probe {
	struct position at;
	const char *text;
};

struct probe_block {
	VEC(struct probe) probes;
	struct node *predicate; /* or NULL */
	struct node *body;
	/* These decide which probes can share a program. */
	bool uses_arguments;
	bool uses_fields;
	bool uses_probe_name;
	bool uses_own_address;
	bool is_attached; /* to any point */
	VEC(struct variable *) variables;
};

/* Fills script->blocks, and takes in the declarations. */
void parse_script(struct script *script, const char *name, const struct bytes *text);

/* A result's foldable table as a pprof profile: gzipped protobuf. */
#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "output/fold.h"
#include "output/formats.h"
#include "output/pprof.pb-c.h"

struct pprof {
	struct bytes packed;
	struct dict strings;
	struct dict functions;
	struct dict locations;
	VEC(uint64_t) path; /* of locations, outermost first */
};

/* Profiles laid end to end are one profile with all their lists joined. */
static void append(struct pprof *self, const Pprof__Profile *part)
{
	vec_reserve(&self->packed, self->packed.count + pprof__profile__get_packed_size(part) + 1);
	self->packed.count += pprof__profile__pack(part, self->packed.items + self->packed.count);
}

/* Returns whether the key is new. */
static bool number(struct dict *dict, const void *key, size_t key_bytes, uint64_t *index)
{
	size_t count = dict->entries.count;

	*index = dict_ensure(dict, key, key_bytes, 0)->index;
	return dict->entries.count > count;
}

static int64_t string_index(struct pprof *self, const char *text)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	uint64_t index;

	if (number(&self->strings, text, strlen(text), &index)) {
		char *escaped = text_escape(text);

		part.n_string_table = 1;
		part.string_table = &escaped;
		append(self, &part);
		free(escaped);
	}
	return (int64_t)index;
}

static void add_frame(void *context, const struct frame *frame)
{
	struct pprof *self = context;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	function.name = string_index(self, frame->function);
	function.filename = string_index(self, frame->file);
	int64_t key[] = {function.name, function.filename, frame->line};

	part.n_function = number(&self->functions, key, 2 * sizeof(*key), &function.id);
	part.n_location = number(&self->locations, key, sizeof(key), &location.id);
	part.function = (Pprof__Function *[]){&function};
	part.location = (Pprof__Location *[]){&location};
	line.function_id = ++function.id;
	line.line = frame->line;
	location.id++;
	location.n_line = 1;
	location.line = (Pprof__Line *[]){&line};
	append(self, &part);
	vec_push(&self->path, location.id);
}

static void add_sample(struct pprof *self, const struct table *table, size_t row, size_t part)
{
	Pprof__Profile profile = PPROF__PROFILE__INIT;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	self->path.count = 0;
	int64_t weight = (int64_t)fold_visit(table, row, part, add_frame, self);

	for (size_t i = 0; i < self->path.count / 2; i++) {
		uint64_t outer = self->path.items[i];

		self->path.items[i] = self->path.items[self->path.count - 1 - i];
		self->path.items[self->path.count - 1 - i] = outer;
	}
	sample.n_location_id = self->path.count;
	sample.location_id = self->path.items;
	sample.n_value = 1;
	sample.value = &weight;
	profile.n_sample = weight != 0;
	profile.sample = (Pprof__Sample *[]){&sample};
	append(self, &profile);
}

static void add_header(struct pprof *self, const struct result *result, const struct table *table)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
	bool is_time = fold_weight_type(table) == CELL_NS;

	string_index(self, "");
	type.type = string_index(self, is_time ? "wall" : "samples");
	type.unit = string_index(self, is_time ? "nanoseconds" : "count");
	part.n_sample_type = 1;
	part.sample_type = (Pprof__ValueType *[]){&type};
	part.duration_nanos = (int64_t)result->window_ns;
	append(self, &part);
}

static int write_gzipped(FILE *out, const struct bytes *content, struct error *err)
{
	enum { WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8 };
	z_stream stream = {.next_in = content->items, .avail_in = content->count};
	uint8_t buffer[16384];
	int status = content->count > UINT32_MAX
			     ? Z_MEM_ERROR
			     : deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
					    MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
					    Z_DEFAULT_STRATEGY);

	while (status == Z_OK) {
		stream.next_out = buffer;
		stream.avail_out = sizeof(buffer);
		status = deflate(&stream, Z_FINISH);
		fwrite(buffer, 1, sizeof(buffer) - stream.avail_out, out);
	}
	deflateEnd(&stream);
	return status == Z_STREAM_END
		       ? 0
		       : error_set(err, "cannot compress the profile: %s", zError(status));
}

int pprof_write_result(FILE *out, const struct result *result, struct error *err)
{
	const struct table *table = fold_find_table(result);
	struct pprof self = {0};

	if (!table)
		return error_usage(err,
				   "%s has no stacks for pprof: choose text, json, jsonl or csv",
				   result->tool);
	add_header(&self, result, table);
	for (size_t row = 0; row < table_rows(table); row++)
		for (size_t part = 0; part < fold_parts(table); part++)
			add_sample(&self, table, row, part);
	int status = write_gzipped(out, &self.packed, err);

	vec_free(&self.packed);
	vec_free(&self.path);
	dict_free(&self.strings, NULL);
	dict_free(&self.functions, NULL);
	dict_free(&self.locations, NULL);
	return status;
}

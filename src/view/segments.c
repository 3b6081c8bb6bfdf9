#include "view/segments.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/secrets.h"
#include "base/units.h"
#include "output/formats.h"

enum {
	/* A comment's brackets, and a compressed row of the index. */
	OVERHEAD_BYTES = 32,
	/* For the index's lists of documents and of what is summarised. */
	LISTS_BYTES = 8192,
	/* A level with no more cells than this in the window is what the first picture needs. */
	OVERVIEW_CELLS = 8192,
};

struct stored {
	struct segment segment;
	uint64_t offset;
	size_t size_bytes;
	uint64_t distance;
};

struct stretch {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct segments {
	int fd;
	int failure; /* an errno, or 0 */
	uint64_t size_bytes;
	int32_t track_count;
	z_stream stream;
	struct bytes packed;
	struct bytes text;
	VEC(struct stored) stored;
	VEC(struct stretch) dropped;
	struct strings documents;
};

struct segments *segments_create(struct error *err)
{
	struct segments *segments = mem_alloc(sizeof(*segments));

	segments->fd = file_open_temporary(err);
	if (segments->fd >= 0 && deflateInit(&segments->stream, Z_BEST_SPEED) == Z_OK)
		return segments;
	if (segments->fd >= 0) {
		error_system(err, ENOMEM, "cannot start compressing");
		close(segments->fd);
	}
	free(segments);
	return NULL;
}

void segments_destroy(struct segments *segments)
{
	if (!segments)
		return;
	close(segments->fd);
	deflateEnd(&segments->stream);
	vec_free(&segments->packed);
	vec_free(&segments->text);
	vec_free(&segments->stored);
	vec_free(&segments->dropped);
	strings_free(&segments->documents);
	free(segments);
}

int32_t segments_new_track(struct segments *segments)
{
	return segments->track_count++;
}

/* Leaves the zlib stream, which browsers can unpack themselves, in packed. */
static void pack(struct segments *segments, const struct segment_part *parts, size_t part_count)
{
	z_stream *stream = &segments->stream;
	size_t room_bytes = 0;

	for (size_t i = 0; i < part_count; i++)
		room_bytes += compressBound(parts[i].bytes->count) + 64;
	vec_reserve(&segments->packed, room_bytes);
	deflateReset(stream);
	stream->next_out = segments->packed.items;
	stream->avail_out = room_bytes;
	for (size_t i = 0; i < part_count; i++) {
		deflateParams(stream, Z_BEST_SPEED,
			      parts[i].is_noise ? Z_HUFFMAN_ONLY : Z_DEFAULT_STRATEGY);
		stream->next_in = parts[i].bytes->items;
		stream->avail_in = parts[i].bytes->count;
		deflate(stream, Z_BLOCK);
	}
	if (deflate(stream, Z_FINISH) != Z_STREAM_END)
		segments->failure = EFBIG;
	segments->packed.count = stream->total_out;
}

static void store(struct segments *segments, const struct segment *segment)
{
	const struct bytes *packed = &segments->packed;

	if (!segments->failure && file_write_all(segments->fd, packed->items, packed->count) < 0)
		segments->failure = errno;
	vec_push(&segments->stored, (struct stored){*segment, segments->size_bytes, packed->count});
	segments->size_bytes += packed->count;
}

void segments_add(struct segments *segments, const struct segment *segment,
		  const struct segment_part *parts, size_t part_count)
{
	pack(segments, parts, part_count);
	store(segments, segment);
}

static void deflate_more(struct segments *segments, int flush)
{
	z_stream *stream = &segments->stream;

	do {
		vec_reserve(&segments->packed, stream->total_out + 64 * KIB);
		stream->next_out = segments->packed.items + stream->total_out;
		stream->avail_out = 64 * KIB;
		deflate(stream, flush);
	} while (!stream->avail_out);
	segments->packed.count = stream->total_out;
}

static ssize_t pack_text(void *cookie, const char *text, size_t size_bytes)
{
	struct segments *segments = cookie;

	segments->stream.next_in = (uint8_t *)text;
	segments->stream.avail_in = size_bytes;
	deflate_more(segments, Z_NO_FLUSH);
	return (ssize_t)size_bytes;
}

/* As it is written, since the text of a large result is many times its packed size. */
static void pack_json(struct segments *segments, const struct result *result)
{
	FILE *out = fopencookie(segments, "w", (cookie_io_functions_t){.write = pack_text});

	secrets_mask_result(result);
	deflateReset(&segments->stream);
	deflateParams(&segments->stream, Z_BEST_SPEED, Z_DEFAULT_STRATEGY);
	if (out)
		json_write_with_units(out, result);
	if (!out || fclose(out) != 0)
		segments->failure = ENOMEM;
	deflate_more(segments, Z_FINISH);
}

void segments_add_document(struct segments *segments, const char *name, const struct result *result)
{
	strings_add(&segments->documents, "%s", name);
	pack_json(segments, result);
	store(segments, &(struct segment){.track = SEGMENT_DOCUMENT, .is_essential = true});
}

static uint64_t distance_of(const struct segment *segment, const struct moments *moments,
			    uint64_t window_ns)
{
	uint64_t nearest_ns = UINT64_MAX;

	if (segment->level && segment_cell_ns(segment->level) >= window_ns / OVERVIEW_CELLS)
		return 0;
	vec_for_each(moment_ns, moments)
		nearest_ns = min_u64(nearest_ns, max_u64(*moment_ns, segment->start_ns) -
							 min_u64(*moment_ns, segment->end_ns));
	return nearest_ns >> (SEGMENT_LEVEL_BITS * segment->reach);
}

static int compare_worth(const void *left_item, const void *right_item)
{
	const struct stored *left = left_item;
	const struct stored *right = right_item;

	if (left->segment.is_essential != right->segment.is_essential)
		return ORDER(right->segment.is_essential, left->segment.is_essential);
	if (left->distance != right->distance)
		return ORDER(left->distance, right->distance);
	if (left->segment.reach != right->segment.reach)
		return ORDER(right->segment.reach, left->segment.reach);
	return ORDER(left->offset, right->offset);
}

static uint64_t page_bytes_of(const struct stored *stored)
{
	return stored->size_bytes * 4 / 3 + OVERHEAD_BYTES;
}

uint64_t segments_index_bytes(struct segments *segments, const struct result *index)
{
	pack_json(segments, index);
	return segments->packed.count * 4 / 3 + LISTS_BYTES;
}

uint64_t segments_page_bytes(const struct segments *segments)
{
	uint64_t size_bytes = 0;

	vec_for_each(stored, &segments->stored)
		size_bytes += page_bytes_of(stored);
	return size_bytes;
}

bool segments_fit(struct segments *segments, uint64_t limit_bytes, const struct moments *moments,
		  uint64_t window_ns)
{
	uint64_t used_bytes = 0;
	size_t kept = 0;

	vec_for_each(stored, &segments->stored)
		stored->distance = distance_of(&stored->segment, moments, window_ns);
	vec_sort(&segments->stored, compare_worth);
	vec_for_each(stored, &segments->stored) {
		const struct segment *segment = &stored->segment;

		used_bytes += page_bytes_of(stored);
		if (segment->is_essential || used_bytes <= limit_bytes)
			kept++;
		else if (!segment->level)
			vec_push(&segments->dropped,
				 (struct stretch){segment->start_ns, segment->end_ns});
	}
	segments->stored.count = kept;
	return segments->dropped.count;
}

static int compare_stretches(const void *left, const void *right)
{
	return ORDER(((const struct stretch *)left)->start_ns,
		     ((const struct stretch *)right)->start_ns);
}

static void index_dropped(struct segments *segments, struct result *index)
{
	static const struct column columns[] = {{.key = "start_ns", .type = CELL_TIME},
						{.key = "end_ns", .type = CELL_TIME}};
	static const struct table_shape shape = {
		.key = "summarised", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(index, &shape);

	vec_sort(&segments->dropped, compare_stretches);
	for (size_t i = 0; i < segments->dropped.count;) {
		const struct stretch *all = segments->dropped.items;
		uint64_t end_ns = all[i].end_ns;

		table_put_int(table, all[i].start_ns);
		while (++i < segments->dropped.count && all[i].start_ns <= end_ns)
			end_ns = max_u64(end_ns, all[i].end_ns);
		table_put_int(table, end_ns);
	}
}

static void index_segments(const struct segments *segments, struct result *index)
{
	static const struct column name_columns[] = {{.key = "documents", .type = CELL_LIST}};
	static const struct table_shape name_shape = {
		.key = "", .layout = LAYOUT_FIELDS, COLUMNS(name_columns)};
	static const struct column columns[] = {
		{.key = "track", .type = CELL_ID},	{.key = "level", .type = CELL_ID},
		{.key = "start_ns", .type = CELL_TIME}, {.key = "end_ns", .type = CELL_TIME},
		{.key = "longest_ns", .type = CELL_NS},
	};
	static const struct table_shape shape = {
		.key = "segments", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(index, &shape);

	vec_for_each(stored, &segments->stored) {
		table_put_int(table, stored->segment.track);
		table_put_int(table, stored->segment.level);
		table_put_int(table, stored->segment.start_ns);
		table_put_int(table, stored->segment.end_ns);
		table_put_int(table, stored->segment.longest_ns);
	}
	table_put_list(result_add_table(index, &name_shape), &segments->documents);
}

/* Documents, then from coarse to fine, so that a picture appears while the rest is still read. */
static int compare_places(const void *left_item, const void *right_item)
{
	const struct stored *left = left_item;
	const struct stored *right = right_item;
	int left_level =
		left->segment.track == SEGMENT_DOCUMENT ? SEGMENT_LEVELS : left->segment.level;
	int right_level =
		right->segment.track == SEGMENT_DOCUMENT ? SEGMENT_LEVELS : right->segment.level;

	return left_level != right_level ? ORDER(right_level, left_level)
					 : ORDER(left->offset, right->offset);
}

/* As base64 in a comment, which a browser adds to the document only once it has read all of it. */
static void write_packed(struct segments *segments, FILE *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t size_bytes = segments->packed.count;

	bytes_add(&segments->packed, "\0", 2);
	vec_reserve(&segments->text, size_bytes / 3 * 4 + 4);
	const uint8_t *from = segments->packed.items;
	uint8_t *to = segments->text.items;

	for (size_t i = 0; i < size_bytes; i += 3, to += 4) {
		uint32_t bits = from[i] << 16 | from[i + 1] << 8 | from[i + 2];

		to[0] = digits[bits >> 18];
		to[1] = digits[bits >> 12 & 63];
		to[2] = i + 1 < size_bytes ? digits[bits >> 6 & 63] : '=';
		to[3] = i + 2 < size_bytes ? digits[bits & 63] : '=';
	}
	fputs("<!--", out);
	fwrite(segments->text.items, 1, to - segments->text.items, out);
	fputs("-->", out);
}

static void write_stored(struct segments *segments, const struct stored *stored, FILE *out)
{
	vec_reserve(&segments->packed, stored->size_bytes);
	segments->packed.count = stored->size_bytes;
	errno = EIO;
	if (pread(segments->fd, segments->packed.items, stored->size_bytes,
		  (off_t)stored->offset) == (ssize_t)stored->size_bytes)
		write_packed(segments, out);
	else
		segments->failure = errno;
}

int segments_write(struct segments *segments, struct result *index, FILE *out, struct error *err)
{
	vec_sort(&segments->stored, compare_places);
	index_segments(segments, index);
	index_dropped(segments, index);
	pack_json(segments, index);
	write_packed(segments, out);
	for (size_t i = 0; i < segments->stored.count && !segments->failure; i++)
		write_stored(segments, &segments->stored.items[i], out);
	if (!segments->failure)
		return 0;
	error_system(err, segments->failure, "cannot keep the page's data in a temporary file");
	return error_hint(err, "set TMPDIR to a folder with as much room as the trace takes");
}

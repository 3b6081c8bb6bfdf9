#include "view/track.h"

#include "base/varint.h"

enum {
	SPANS_PER_SEGMENT = 8192,
	CELLS_PER_SEGMENT = 1024,
	/* A level this short is drawn at any zoom, and needs none above it. */
	TOP_ITEMS = 256,
};

/* A span, or a cell of the level below. */
struct item {
	const struct kind_share *shares;
	size_t share_count;
	uint64_t duration_ns;
	uint64_t spans;
};

struct level {
	VEC(struct kind_share) shares; /* of the open cell; a kind may repeat */
	uint64_t cell_ns;
	uint64_t cell_spans;
	struct bytes cells; /* of the open segment */
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t cell_count;
	uint64_t item_count;
	uint64_t span_count;
	bool has_earlier_segment;
};

struct span_track {
	struct span_track_set *set;
	int32_t id;
	bool has_begun;
	bool has_earlier_segment;
	uint64_t start_ns; /* of the open segment */
	uint64_t end_ns;
	uint64_t span_count;
	uint64_t noted_span;
	struct bytes codes;
	struct bytes durations;
	struct bytes notes;
	struct level levels[SEGMENT_LEVELS]; /* from 1 */
};

struct span_track *track_create(struct span_track_set *set)
{
	struct span_track *track = mem_alloc(sizeof(*track));

	track->set = set;
	track->id = segments_new_track(set->segments);
	return track;
}

int32_t track_id(const struct span_track *track)
{
	return track->id;
}

static void store_spans(struct span_track *track, bool is_top)
{
	struct bytes head = {0};
	struct segment_part parts[] = {
		{&head, true}, {&track->codes}, {&track->durations, true}, {&track->notes}};

	put_varint(&head, track->span_count);
	segments_add(track->set->segments,
		     &(struct segment){.track = track->id,
				       .level = 0,
				       .reach = 0,
				       .is_essential = is_top,
				       .start_ns = track->start_ns,
				       .end_ns = track->end_ns},
		     parts, ARRAY_COUNT(parts));
	vec_free(&head);
	track->has_earlier_segment = true;
	track->start_ns = track->end_ns;
	track->span_count = track->noted_span = 0;
	track->codes.count = track->durations.count = track->notes.count = 0;
}

/* Where a level saves little, the viewer uses the one below it. A span takes about 3 bytes. */
static bool is_worth_storing(const struct level *level)
{
	return level->cell_count * 3 <= level->item_count * 2 &&
	       level->cells.count * 4 <= level->span_count * 3;
}

static void store_cells(struct span_track *track, uint8_t number, bool is_top)
{
	struct level *level = &track->levels[number];

	if (is_top || is_worth_storing(level))
		segments_add(track->set->segments,
			     &(struct segment){.track = track->id,
					       .level = number,
					       .reach = number,
					       .is_essential = is_top,
					       .start_ns = level->start_ns,
					       .end_ns = level->end_ns},
			     &(struct segment_part){.bytes = &level->cells, .is_noise = true}, 1);
	level->has_earlier_segment = true;
	level->start_ns = level->end_ns;
	level->cells.count = level->cell_count = level->item_count = level->span_count = 0;
}

static void merge_shares(struct span_track_set *set, struct level *level)
{
	struct kind_share *shares = level->shares.items;
	size_t count = 0;

	for (size_t i = 0; i < level->shares.count; i++) {
		const struct kind_share *share = &shares[i];
		uint32_t *place = vec_slot(&set->place_of_kind, share->kind);

		if (*place) {
			shares[*place - 1].count += share->count;
			shares[*place - 1].total_ns += share->total_ns;
		} else {
			shares[count++] = *share;
			*place = count;
		}
	}
	level->shares.count = count;
	for (size_t i = 0; i < count; i++)
		set->place_of_kind.items[shares[i].kind] = 0;
}

static void add_item(struct span_track *track, uint8_t number, const struct item *item);

static void close_cell(struct span_track *track, uint8_t number)
{
	struct level *level = &track->levels[number];

	if (!level->shares.count)
		return;
	if (level->cell_count == CELLS_PER_SEGMENT)
		store_cells(track, number, number == SEGMENT_LEVELS - 1);
	merge_shares(track->set, level);
	put_varint(&level->cells, level->shares.count);
	for (size_t i = 0; i < level->shares.count; i++) {
		const struct kind_share *share = &level->shares.items[i];

		put_varint(&level->cells, share->kind * 2 + !!share->count);
		put_varint(&level->cells, share->total_ns);
		if (share->count)
			put_varint(&level->cells, share->count);
	}
	level->cell_count++;
	level->span_count += level->cell_spans;
	level->end_ns += level->cell_ns;
	if (number + 1 < SEGMENT_LEVELS)
		add_item(track, number + 1,
			 &(struct item){.shares = level->shares.items,
					.share_count = level->shares.count,
					.duration_ns = level->cell_ns,
					.spans = level->cell_spans});
	level->shares.count = level->cell_ns = level->cell_spans = 0;
}

/* A long item is a cell by itself, so that its edges stay where they are at every zoom. */
static inline void add_item(struct span_track *track, uint8_t number, const struct item *item)
{
	struct level *level = &track->levels[number];

	if (item->duration_ns >= segment_cell_ns(number))
		close_cell(track, number);
	for (size_t i = 0; i < item->share_count; i++)
		vec_push(&level->shares, item->shares[i]);
	level->item_count++;
	level->cell_ns += item->duration_ns;
	level->cell_spans += item->spans;
	if (level->cell_ns >= segment_cell_ns(number))
		close_cell(track, number);
}

static void add_span(struct span_track *track, uint32_t kind, uint64_t end_ns, bool is_entry)
{
	uint64_t duration_ns = end_ns - track->end_ns;
	struct kind_share *total = vec_slot(&track->set->totals, kind);

	total->count += is_entry;
	total->total_ns += duration_ns;
	/* Not as soon as it is full, because a note may follow. */
	if (track->span_count == SPANS_PER_SEGMENT)
		store_spans(track, false);
	put_varint(&track->codes, kind * 2 + is_entry);
	put_varint(&track->durations, duration_ns);
	track->span_count++;
	track->end_ns = end_ns;
	add_item(track, 1,
		 &(struct item){.shares = &(struct kind_share){.kind = kind,
							       .count = is_entry,
							       .total_ns = duration_ns},
				.share_count = 1,
				.duration_ns = duration_ns,
				.spans = 1});
}

void track_add(struct span_track *track, uint32_t kind, uint64_t start_ns, uint64_t end_ns,
	       bool is_entry)
{
	if (!track->has_begun) {
		track->has_begun = true;
		track->start_ns = track->end_ns = start_ns;
		for (size_t i = 1; i < SEGMENT_LEVELS; i++)
			track->levels[i].start_ns = track->levels[i].end_ns = start_ns;
	}
	if (start_ns > track->end_ns)
		add_span(track, KIND_NOTHING, start_ns, false);
	if (end_ns > track->end_ns || (is_entry && end_ns == track->end_ns))
		add_span(track, kind, end_ns, is_entry);
}

void track_note(struct span_track *track, enum note_type type, uint64_t first, uint64_t second)
{
	if (!track->span_count)
		return;
	put_varint(&track->notes, (track->span_count - 1 - track->noted_span) * 2 + type);
	put_varint(&track->notes, first);
	put_varint(&track->notes, second);
	track->noted_span = track->span_count - 1;
}

void track_finish(struct span_track *track)
{
	if (!track)
		return;
	bool is_top = !track->has_earlier_segment && track->span_count <= TOP_ITEMS;

	if (track->span_count)
		store_spans(track, is_top);
	for (uint8_t number = 1; number < SEGMENT_LEVELS && !is_top; number++) {
		const struct level *level = &track->levels[number];

		close_cell(track, number);
		is_top = number == SEGMENT_LEVELS - 1 ||
			 (!level->has_earlier_segment && level->cell_count <= TOP_ITEMS);
		store_cells(track, number, is_top);
	}
	for (size_t i = 1; i < SEGMENT_LEVELS; i++) {
		vec_free(&track->levels[i].shares);
		vec_free(&track->levels[i].cells);
	}
	vec_free(&track->codes);
	vec_free(&track->durations);
	vec_free(&track->notes);
	free(track);
}

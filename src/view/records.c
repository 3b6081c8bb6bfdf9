#include "view/records.h"

#include "base/units.h"
#include "base/varint.h"

enum { RECORDS_PER_SEGMENT = 2048 };

void records_start(struct records *records, struct segments *segments, uint8_t reach)
{
	*records = (struct records){
		.segments = segments,
		.segment = {.track = segments_new_track(segments), .reach = reach}};
}

static void store(struct records *records)
{
	segments_add(records->segments, &records->segment,
		     &(struct segment_part){.bytes = &records->bytes}, 1);
	records->bytes.count = records->count = records->last_start_ns = 0;
	records->segment.end_ns = records->segment.longest_ns = 0;
}

void records_add(struct records *records, uint64_t start_ns, uint64_t end_ns,
		 const uint64_t *values, size_t value_count)
{
	struct segment *segment = &records->segment;

	put_varint(&records->bytes, zigzag(start_ns - records->last_start_ns));
	put_varint(&records->bytes, end_ns - start_ns);
	put_varint(&records->bytes, value_count);
	for (size_t i = 0; i < value_count; i++)
		put_varint(&records->bytes, values[i]);
	records->last_start_ns = start_ns;
	segment->start_ns = records->count ? min_u64(segment->start_ns, start_ns) : start_ns;
	segment->end_ns = max_u64(segment->end_ns, end_ns);
	segment->longest_ns = max_u64(segment->longest_ns, end_ns - start_ns);
	if (++records->count == RECORDS_PER_SEGMENT)
		store(records);
}

void records_finish(struct records *records)
{
	if (records->count)
		store(records);
	vec_free(&records->bytes);
}

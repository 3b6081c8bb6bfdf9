#include "image.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/units.h"

static const struct image *opened;

void image_open(struct image *image, const uint8_t *data, size_t size_bytes)
{
	*image = (struct image){.copy = mem_copy(data ?: (const uint8_t *)"", size_bytes),
				.binary.path = "image"};
	image->process = (struct runtime_process){.binary = &image->binary,
						  .symbolizer = symbolizer_create(false)};
	image->process.runtimes =
		runtimes_create(image->process.symbolizer, NULL, &image->warnings);
	for (size_t at = 0; at + sizeof(struct image_record) <= size_bytes;) {
		const struct image_record *record = (const void *)((char *)image->copy + at);

		at += sizeof(*record) + ((record->size_bytes + 7ULL) & ~7ULL);
		if (at <= size_bytes)
			vec_push(&image->records, record);
	}
	opened = image;
}

void image_close(struct image *image)
{
	opened = NULL;
	runtimes_destroy(image->process.runtimes);
	symbolizer_destroy(image->process.symbolizer);
	strings_free(&image->warnings);
	vec_free(&image->records);
	free(image->copy);
}

const void *image_layout(const struct image_record *record, size_t size_bytes)
{
	return record->size_bytes == size_bytes &&
			       record->hash == image_hash(record + 1, size_bytes)
		       ? record + 1
		       : NULL;
}

/* Takes the place of the C library's. A read that goes past what was kept gets zeros. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
			 const struct iovec *remote, unsigned long remote_count,
			 unsigned long flags)
{
	const uint8_t *best = NULL;
	size_t best_bytes = 0;

	vec_for_each(each, &opened->records) {
		uint64_t offset = (uintptr_t)remote->iov_base - (*each)->address;

		if ((*each)->kind != IMAGE_MEMORY || offset >= (*each)->size_bytes ||
		    (*each)->size_bytes - offset <= best_bytes)
			continue;
		best = (const uint8_t *)(*each + 1) + offset;
		best_bytes = (*each)->size_bytes - offset;
		if (best_bytes >= local->iov_len)
			break;
	}
	errno = EFAULT;
	if (!best)
		return -1;
	if (local->iov_len) {
		memset(local->iov_base, 0, local->iov_len);
		memcpy(local->iov_base, best, min_u64(best_bytes, local->iov_len));
	}
	return (ssize_t)local->iov_len;
}

/* Looking up what was recorded with a call, and naming its files as /proc does. */
#include <linux/magic.h>

#include "analysis/tools/decode/printer.h"

static struct pieces search(struct pieces pieces, enum piece_kind kind, uint64_t key)
{
	struct pieces longest = {0};

	for (size_t offset = 0; offset + sizeof(uint64_t) <= pieces.size_bytes;) {
		uint64_t header = load_number(pieces.data + offset, sizeof(header));
		size_t size_bytes = PIECE_BYTES(header);

		offset += sizeof(header);
		if (size_bytes > pieces.size_bytes - offset)
			break;
		if (header == PIECE_HEADER(kind, size_bytes, key) &&
		    size_bytes >= longest.size_bytes)
			longest = (struct pieces){.data = pieces.data + offset,
						  .size_bytes = size_bytes};
		offset += PIECE_PADDED(size_bytes);
	}
	return longest;
}

struct pieces find_piece(const struct printer *printer, enum piece_kind kind, uint64_t key)
{
	const struct recorded_call *call = printer->call;
	struct pieces found = search(printer->is_after ? call->at_exit : call->at_entry, kind, key);

	/* Memory that was not resident on the way in was copied on the way out. */
	if (!found.data && !printer->is_after && kind != PIECE_FILE)
		return search(call->at_exit, kind, key);
	return found;
}

const uint8_t *find_memory(const struct printer *printer, uint64_t address, size_t size_bytes)
{
	struct pieces found = find_piece(printer, PIECE_MEMORY, address);

	return found.size_bytes >= size_bytes ? found.data : NULL;
}

/* The names come innermost first. */
static void put_path(struct printer *printer, const uint8_t *names, size_t size_bytes)
{
	if (!size_bytes)
		put_text(printer, "/");
	while (size_bytes) {
		const uint8_t *before = memrchr(names, '\0', --size_bytes);
		size_t start = before ? before + 1 - names : 0;

		put_text(printer, "/");
		put_escaped(printer, names + start, size_bytes - start, "<>");
		size_bytes = start;
	}
}

static void put_pathless(struct printer *printer, const struct file_piece *file,
			 const uint8_t *name, size_t length)
{
	enum { PIDFS_MAGIC = 0x50494446 };

	if (file->magic == ANON_INODE_FS_MAGIC) {
		put_text(printer, "anon_inode:");
		put_escaped(printer, name, length, "<>");
	} else if (file->magic == PIDFS_MAGIC) {
		put_text(printer, "anon_inode:[pidfd]");
	} else {
		put_text(printer, file->magic == SOCKFS_MAGIC	? "socket:["
				  : file->magic == PIPEFS_MAGIC ? "pipe:["
								: "inode:[");
		put_unsigned(printer, file->inode);
		put_text(printer, "]");
	}
}

void put_file(struct printer *printer, int32_t fd)
{
	struct pieces found = find_piece(printer, PIECE_FILE, (uint32_t)fd);
	struct file_piece file;

	if (found.size_bytes < sizeof(file))
		return;
	memcpy(&file, found.data, sizeof(file));
	const uint8_t *names = found.data + sizeof(file);
	size_t names_bytes = found.size_bytes - sizeof(file);

	/* A memfd passes for a deleted file in the root folder. */
	if ((file.flags & FILE_IS_PATHLESS) &&
	    (file.magic == TMPFS_MAGIC || file.magic == HUGETLBFS_MAGIC))
		file.flags = FILE_IS_DELETED;
	put_text(printer, file.flags & FILE_IS_CUT ? "<..." : "<");
	if (file.flags & FILE_IS_PATHLESS)
		put_pathless(printer, &file, names, strnlen((const char *)names, names_bytes));
	else
		put_path(printer, names, names_bytes);
	put_text(printer, file.flags & FILE_IS_DELETED ? ">(deleted)" : ">");
}

#include "symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"

/* Touching a mapped file that someone has truncated is fatal, so only huge ones are mapped. */
#define MAP_FROM_BYTES (128 * MIB)

static void read_identity(struct elf_file *file)
{
	const void *id;
	ssize_t id_bytes = dwelf_elf_gnu_build_id(file->elf, &id);
	GElf_Phdr segment;

	if (id_bytes > 0) {
		file->build_id.size_bytes = min_u64(id_bytes, BUILD_ID_MAX_BYTES);
		memcpy(file->build_id.bytes, id, file->build_id.size_bytes);
	}
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&file->segments, segment);
}

struct elf_file *elf_file_adopt(int fd)
{
	if (fd < 0)
		return NULL;
	struct elf_file *file = mem_alloc(sizeof(*file));

	file->fd = fd;
	elf_version(EV_CURRENT);
	if (fstat(fd, &file->status) == 0) {
		bool is_huge = (uint64_t)file->status.st_size >= MAP_FROM_BYTES;

		file->elf = elf_begin(fd, is_huge ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
	}
	if (!file->elf || !gelf_getehdr(file->elf, &file->header)) {
		elf_file_close(file);
		return NULL;
	}
	read_identity(file);
	return file;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	close(file->fd);
	vec_free(&file->segments);
	free(file);
}

bool elf_file_is_intact(const struct elf_file *file)
{
	struct stat now;

	return fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
	       now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
			continue;
		const char *its_name = elf_strptr(file->elf, names, header->sh_name);

		if (its_name && strcmp(its_name, name) == 0)
			return section;
	}
	return NULL;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	vec_for_each(segment, &file->segments)
		if (address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	return false;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	vec_for_each(segment, &file->segments)
		if (offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	return false;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size_bytes)
{
	uint64_t offset;

	return elf_file_offset_of(file, address, &offset) &&
	       pread(file->fd, data, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

/* .eh_frame_hdr as every linker writes it. Offsets count from the section's start. */
struct frame_index {
	uint8_t version;
	uint8_t frames_encoding;
	uint8_t count_encoding;
	uint8_t table_encoding;
	int32_t frames;
	uint32_t count;
	struct frame_index_row {
		int32_t function;
		int32_t description;
	} rows[];
};

uint64_t elf_file_function_around(const struct elf_file *file, uint64_t address, uint64_t *start)
{
	GElf_Shdr header = {0};
	Elf_Data *data = elf_getdata(elf_file_section(file, ".eh_frame_hdr", &header), NULL);
	const struct frame_index *index = data ? data->d_buf : NULL;

	if (!index || data->d_size < sizeof(*index) ||
	    index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    index->count > (data->d_size - sizeof(*index)) / sizeof(*index->rows))
		return 0;
	const struct frame_index_row *row = index->rows;
	uint32_t words[4]; /* the description's length, its CIE, the function's start and size */

	for (size_t count = index->count; count > 1; count -= count / 2)
		if (header.sh_addr + row[count / 2].function <= address)
			row += count / 2;
	if (!index->count ||
	    !elf_file_read(file, header.sh_addr + row->description, words, sizeof(words)) ||
	    address - (header.sh_addr + row->function) >= words[3])
		return 0;
	*start = header.sh_addr + row->function;
	return words[3];
}

uint64_t elf_file_function_size(const struct elf_file *file, uint64_t address)
{
	uint64_t start = 0;
	uint64_t size_bytes = elf_file_function_around(file, address, &start);

	return start == address ? size_bytes : 0;
}

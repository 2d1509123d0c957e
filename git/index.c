#include "git/index.h"

#include <limits.h>
#include <openssl/evp.h>

#include "base/arena.h"
#include "base/reader.h"
#include "base/writer.h"

#define FLAG_EXTENDED 0x4000
#define LENGTH_MASK 0xfff
#define MODE_FOLDER 0040000
#define MODE_LINK 0120000

struct index_reader {
    struct reader reader;
    uint32_t version;
    size_t id_size;
    struct writer path;
    struct sha256 staged;
};

static struct slice read_bytes(struct reader *reader, size_t count)
{
    return reader_take(reader, count).rest;
}

static size_t read_offset(struct reader *reader)
{
    uint8_t byte = reader_u8(reader);
    size_t value = byte & 0x7f;

    while ((byte & 0x80) && value < PATH_MAX) {
        byte = reader_u8(reader);
        value = (value + 1) << 7 | (byte & 0x7f);
    }
    return value;
}

/* Some file systems ignore case, a trailing dot or space, or certain characters outside ASCII. */
static bool could_be_dot_git(struct slice name)
{
    char letters[8];
    struct writer plain = WRITER_OVER(letters);

    for (size_t i = 0; i < name.length; i++) {
        if ((unsigned char)name.data[i] < 0x80 && name.data[i] != ' ' &&
            (name.data[i] != '.' || plain.length == 0))
            writer_char(&plain, name.data[i]);
    }
    return slice_equals_nocase(writer_result(&plain), ".git") || slice_equals_nocase(name, "git~1");
}

static bool is_safe_entry(const struct git_index_entry *entry)
{
    static const uint32_t modes[] = {0100644, 0100755, MODE_LINK, 0160000, MODE_FOLDER};
    struct slice rest = entry->path;
    bool has_known_mode = false;

    for (size_t i = 0; i < COUNT_OF(modes); i++)
        has_known_mode |= entry->mode == modes[i];
    if (rest.length == 0 || (rest.data[rest.length - 1] == '/') != (entry->mode == MODE_FOLDER))
        return false;
    while (rest.length > 0) {
        struct slice name = slice_cut(&rest, '/');

        if (name.length == 0 || slice_equals(name, ".") || slice_equals(name, "..") ||
            could_be_dot_git(name) || (entry->mode == MODE_LINK && slice_equals_nocase(name, ".gitmodules")))
            return false;
    }
    return has_known_mode;
}

/* Git trusts the length in the flags, so it must agree with the path's NUL. */
static bool read_entry(struct index_reader *index, struct git_index_entry *entry)
{
    struct reader *reader = &index->reader;
    size_t left_before = reader->rest.length;

    read_bytes(reader, 20);
    entry->inode = reader_u32(reader);
    entry->mode = reader_u32(reader);
    read_bytes(reader, 12);
    entry->id = read_bytes(reader, index->id_size);
    sha256_add(&index->staged, entry->id);

    uint32_t flags = reader_u16(reader);
    uint32_t meaning[] = {entry->mode, flags, flags & FLAG_EXTENDED ? reader_u16(reader) : 0};
    size_t dropped = index->version == 4 ? read_offset(reader) : index->path.length;
    if (dropped > index->path.length)
        return false;
    index->path.length -= dropped;
    writer_slice(&index->path, read_bytes(reader, strnlen(reader->rest.data, reader->rest.length)));
    read_bytes(reader, index->version == 4 ? 1 : 8 - (left_before - reader->rest.length) % 8);
    entry->path = writer_result(&index->path);
    sha256_add(&index->staged, (struct slice){(const char *)meaning, sizeof meaning});
    sha256_add(&index->staged, entry->path);
    return !reader->failed && !index->path.failed &&
           (flags & LENGTH_MASK) == (entry->path.length < LENGTH_MASK ? entry->path.length : LENGTH_MASK);
}

/* One whose name starts in lower case is needed to understand the entries. */
static bool read_extensions(struct index_reader *index, bool *is_sparse)
{
    while (index->reader.rest.length > index->id_size) {
        struct slice name = read_bytes(&index->reader, 4);

        read_bytes(&index->reader, reader_u32(&index->reader));
        if (slice_equals(name, "sdir"))
            *is_sparse = true;
        else if (index->reader.failed || name.data[0] < 'A' || name.data[0] > 'Z')
            return false;
    }
    return index->reader.rest.length == index->id_size;
}

struct git_index git_index_read(struct slice bytes, size_t id_size, git_index_visitor *visit, void *context)
{
    char path[PATH_MAX];
    struct index_reader reader = {reader_of(bytes), .id_size = id_size, .path = WRITER_OVER(path),
                                  .staged = sha256_begin()};
    struct git_index index = {.is_safe = slice_equals(read_bytes(&reader.reader, 4), "DIRC")};

    reader.version = reader_u32(&reader.reader);
    index.is_safe &= reader.version >= 2 && reader.version <= 4;
    for (uint32_t count = reader_u32(&reader.reader); index.is_safe && count > 0; count--) {
        struct git_index_entry entry;

        index.is_safe = read_entry(&reader, &entry) && is_safe_entry(&entry);
        if (index.is_safe && visit)
            visit(&entry, context);
    }
    index.entries = slice_first(bytes, bytes.length - reader.reader.rest.length);
    index.is_safe = index.is_safe && read_extensions(&reader, &index.is_sparse);
    index.staged = index.is_safe ? sha256_end(&reader.staged) : sha256_of(bytes);
    return index;
}

struct slice git_index_write(const struct git_index *index, size_t id_size)
{
    static const char sparse[] = {'s', 'd', 'i', 'r', 0, 0, 0, 0};
    size_t size = index->entries.length + sizeof sparse + id_size;
    struct writer file = {.data = arena_alloc(size + 1), .capacity = size};

    INVARIANT(index->is_safe);
    writer_slice(&file, index->entries);
    writer_slice(&file, (struct slice){sparse, index->is_sparse ? sizeof sparse : 0});
    INVARIANT(EVP_Digest(file.data, file.length, (unsigned char *)file.data + file.length, NULL,
                         id_size == 20 ? EVP_sha1() : EVP_sha256(), NULL));
    return (struct slice){file.data, file.length + id_size};
}

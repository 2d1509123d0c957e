#include "base/json.h"
#include "mcp/rpc.h"
#include "mcp/tools.h"
#include "sandbox/files/file_entries.h"

#include <errno.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unistr.h>

#define READ_MAX (64 * KIB)
#define ENTRIES_MAX 500
#define CHARACTER_MAX 4

static json_t *failure(const char *words)
{
    return rpc_text_result(true, json_string(arena_printable(words)));
}

static json_t *failure_of(struct error *error)
{
    json_t *result = failure(error_cause(error).text);

    error_clear(error);
    return result;
}

static bool wants_base64(const json_t *arguments)
{
    return slice_equals_nocase(slice_of(json_text(arguments, "encoding")), "base64");
}

/* In a block of its own, so that it cannot be taken for a part of the content. */
static json_t *marked(json_t *result, const char *what, uint64_t next, uint64_t total)
{
    if (next < total)
        json_array_append_new(
            json_object_get(result, "content"),
            json_pack("{ss so}", "type", "text", "text",
                      json_sprintf("[cut: there are %llu %s; go on with offset %llu]",
                                   (unsigned long long)total, what, (unsigned long long)next)));
    return result;
}

json_t *file_tools_read(const struct sandbox_state *state, const json_t *arguments)
{
    static uint8_t bytes[READ_MAX];
    static uint8_t encoded[2 * READ_MAX];
    uint64_t offset = (uint64_t)json_number_at(arguments, "offset");
    uint64_t size;
    struct error error = {0};
    int file = files_open(state, json_text(arguments, "path"), &size, &error);

    if (file < 0)
        return failure_of(&error);
    ssize_t count = pread(file, bytes, wants_base64(arguments) ? READ_MAX / 4 * 3 : READ_MAX, (off_t)offset);
    if (count < 0)
        return failure(strerror(errno));
    if (offset > size)
        return failure(arena_format("the file has only %llu bytes", (unsigned long long)size));
    size_t length = (size_t)count;
    if (wants_base64(arguments)) {
        EVP_EncodeBlock(encoded, bytes, (int)length);
        return marked(rpc_text_result(false, json_string((const char *)encoded)), "bytes", offset + length,
                      size);
    }
    /* Text with a stand-in for some bytes would damage the file once it was written back. */
    const uint8_t *stray = u8_check(bytes, length);
    if (stray && (offset + length >= size || bytes + length - stray >= CHARACTER_MAX))
        return failure(arena_format("byte %llu is not UTF-8 text: read the file with encoding base64",
                                    (unsigned long long)offset + (size_t)(stray - bytes)));
    length = stray ? (size_t)(stray - bytes) : length;
    return marked(rpc_text_result(false, json_stringn((const char *)bytes, length)), "bytes", offset + length,
                  size);
}

/* OpenSSL would stop at a "-" and call that success. */
static bool decode(struct slice *content)
{
    uint8_t *bytes = arena_alloc(content->length + CHARACTER_MAX);
    EVP_ENCODE_CTX *context = EVP_ENCODE_CTX_new();
    int lengths[2] = {0};

    INVARIANT(context != NULL);
    EVP_DecodeInit(context);
    bool is_sound = !slice_has(*content, '-') &&
                    EVP_DecodeUpdate(context, bytes, &lengths[0], (const uint8_t *)content->data,
                                     (int)content->length) >= 0 &&
                    EVP_DecodeFinal(context, bytes + lengths[0], &lengths[1]) == 1;
    EVP_ENCODE_CTX_free(context);
    *content = (struct slice){(const char *)bytes, (size_t)lengths[0] + (size_t)lengths[1]};
    return is_sound;
}

json_t *file_tools_write(const struct sandbox_state *state, const json_t *arguments)
{
    const json_t *given = json_object_get(arguments, "content");
    struct slice content = {json_string_value(given), json_string_length(given)};
    int source = memfd_create("content", MFD_CLOEXEC);

    if (wants_base64(arguments) && !decode(&content))
        return failure("content is not base64");
    if (pwrite(source, content.data, content.length, 0) != (ssize_t)content.length)
        return failure("there is no memory for the content");
    struct error error = {0};
    if (!files_write(state, json_text(arguments, "path"), source, &error))
        return failure_of(&error);
    return rpc_text_result(false, json_sprintf("wrote %zu bytes to %s", content.length,
                                               arena_printable(json_text(arguments, "path"))));
}

struct page {
    uint64_t offset;
    uint64_t seen;
    json_t *entries;
};

static void take_entry(const struct file_entry *entry, void *context)
{
    struct page *page = context;

    if (page->seen++ >= page->offset && json_array_size(page->entries) < ENTRIES_MAX)
        json_array_append_new(page->entries, file_entries_json(entry));
}

json_t *file_tools_list(const struct sandbox_state *state, const json_t *arguments)
{
    struct page page = {(uint64_t)json_number_at(arguments, "offset"), .entries = json_array()};
    const char *path = json_text(arguments, "path");
    struct error error = {0};
    bool is_listed = files_list(state, path[0] ? path : ".", take_entry, &page, &error);
    json_t *result = is_listed ? marked(rpc_text_result(false, rpc_as_text(page.entries, JSON_COMPACT)),
                                        "entries", page.offset + ENTRIES_MAX, page.seen)
                               : failure_of(&error);

    json_decref(page.entries);
    return result;
}

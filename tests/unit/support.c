#include "tests/unit/support.h"

#include "base/writer.h"

static uint64_t random_state;

void check_failed(const char *condition, struct slice input, int line)
{
    char text[2048];
    struct writer shown = WRITER_OVER(text);

    writer_json_string(&shown, slice_first(input, 400));
    fail_msg("line %d: %s does not hold for %.*s", line, condition, SLICE_ARGS(writer_result(&shown)));
    abort();
}

void random_seed(uint64_t seed)
{
    random_state = seed;
}

size_t random_below(size_t bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(random_state >> 33) % bound;
}

/* In a block of its exact size, so that the sanitizer sees a read past the end. */
static struct slice keep(char **block, const char *bytes, size_t length)
{
    free(*block);
    *block = malloc(length ? length : 1);
    INVARIANT(*block != NULL);
    return (struct slice){memcpy(*block, bytes, length), length};
}

struct slice random_text(const char *alphabet, size_t most)
{
    static char *block;
    char text[1024];
    size_t length = random_below(most + 1);

    INVARIANT(most <= sizeof text);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[random_below(strlen(alphabet))];
    return keep(&block, text, length);
}

struct slice random_mutation(struct slice sample)
{
    static const char telling[] = "\r\n\t :,;.-*&\"[0";
    static char *block;
    char text[4096];
    size_t length = sample.length;

    INVARIANT(length > 3 && length + 3 <= sizeof text);
    memcpy(text, sample.data, length);
    for (size_t edits = 1 + random_below(3); edits > 0; edits--) {
        size_t at = random_below(length);
        size_t kind = random_below(3);
        if (kind == 0) {
            memmove(text + at, text + at + 1, --length - at);
            continue;
        }
        if (kind == 1)
            memmove(text + at + 1, text + at, length++ - at);
        text[at] = (char)(random_below(2) ? telling[random_below(sizeof telling)] : (int)random_below(256));
    }
    return keep(&block, text, length);
}

struct hostname name_of(const char *text)
{
    struct hostname name;

    CHECK(hostname_parse(slice_of(text), &name) == HOSTNAME_VALID, slice_of(text));
    return name;
}

bool contains(struct slice text, const char *part)
{
    return memmem(text.data, text.length, part, strlen(part)) != NULL;
}

bool is_same(struct slice one, struct slice other)
{
    return one.length == other.length && (one.length == 0 || memcmp(one.data, other.data, one.length) == 0);
}

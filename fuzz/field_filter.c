/* What a client sends to a published port, through the filter that hides its token. */
#include "http/field_filter.h"
#include "fuzz/target.h"

static struct writer pass(struct slice stream, bool splits)
{
    struct field_filter filter = {.name = "K"};
    struct writer output = {0};
    uint32_t seed = slice_hash(stream);
    size_t used = 0;

    HOLDS(writer_grow(&output, stream.length + 1));
    for (struct slice rest = stream; splits && rest.length > 0;) {
        target_take_piece(&rest, &seed);
        used += field_filter_pass(
            &filter, slice_after(slice_first(stream, stream.length - rest.length), used), &output);
    }
    used += field_filter_pass(&filter, slice_after(stream, used), &output);
    field_filter_end(&filter);
    used += field_filter_pass(&filter, slice_after(stream, used), &output);
    HOLDS(used == stream.length && output.length <= used && !output.failed);
    return output;
}

static bool has_word(struct slice text, const char *word)
{
    for (; text.length > 0; text = slice_after(text, 1)) {
        if (slice_equals_nocase(slice_first(text, strlen(word)), word))
            return true;
    }
    return false;
}

void target_run(struct slice input)
{
    struct writer whole = pass(input, false);
    struct writer split = pass(input, true);
    struct slice output = writer_result(&whole);

    HOLDS(target_is_same(output, writer_result(&split)));
    HOLDS(has_word(input, "k") || has_word(input, "upgrade") || target_is_same(output, input));

    /* Only a body may hold such a line. */
    HOLDS(has_word(input, "content-length") || has_word(input, "chunked") || !has_word(output, "\nk: s"));
    free(whole.data);
    free(split.data);
}

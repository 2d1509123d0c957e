#include "mcp/excerpt.h"

#include "base/json.h"
#include "base/writer.h"

#define MARK_MAX 64

void excerpt_add(struct excerpt *excerpt, struct slice bytes)
{
    for (size_t i = 0; i < bytes.length; i++, excerpt->length++)
        (excerpt->length < EXCERPT_HALF ? excerpt->head : excerpt->tail)[excerpt->length % EXCERPT_HALF] =
            bytes.data[i];
}

bool excerpt_is_cut(const struct excerpt *excerpt)
{
    return excerpt->length > 2 * EXCERPT_HALF;
}

json_t *excerpt_text(const struct excerpt *excerpt)
{
    static char bytes[2 * EXCERPT_HALF + MARK_MAX];
    struct writer writer = WRITER_OVER(bytes);
    uint64_t resumes_at = excerpt_is_cut(excerpt) ? excerpt->length - EXCERPT_HALF : EXCERPT_HALF;

    writer_slice(&writer, (struct slice){excerpt->head,
                                         excerpt->length < EXCERPT_HALF ? excerpt->length : EXCERPT_HALF});
    if (excerpt_is_cut(excerpt))
        writer_format(&writer, "\n[... %llu bytes cut ...]\n", (unsigned long long)resumes_at - EXCERPT_HALF);
    for (uint64_t at = resumes_at; at < excerpt->length; at++)
        writer_char(&writer, excerpt->tail[at % EXCERPT_HALF]);
    return json_from_any_text(writer_result(&writer));
}

#include "fuzz/heads.h"

#include "fuzz/target.h"
#include "http/chunked.h"
#include "http/scan.h"

struct slice heads_take(struct slice *stream)
{
    struct http_scan scans[2] = {0};
    struct slice heads[2] = {slice_of(""), slice_of("")};
    enum reason whole = http_scan_head(&scans[0], *stream, &heads[0]).reason;
    enum reason split = REASON_NONE;
    uint32_t seed = slice_hash(*stream);

    for (struct slice rest = *stream; rest.length > 0 && !split && heads[1].length == 0;) {
        target_take_piece(&rest, &seed);
        split =
            http_scan_head(&scans[1], slice_first(*stream, stream->length - rest.length), &heads[1]).reason;
    }
    HOLDS(whole == split && target_is_same(heads[0], heads[1]));
    HOLDS(heads[0].length == 0 || (!whole && scans[0].scanned == scans[1].scanned));
    *stream = slice_after(*stream, scans[0].scanned);
    return heads[0];
}

static enum http_chunked_status decode(struct slice stream, bool splits, struct writer *data)
{
    struct http_chunked chunked = {0};
    enum http_chunked_status status = HTTP_CHUNKED_MORE;
    uint32_t seed = slice_hash(stream);

    HOLDS(writer_grow(data, stream.length + 1));
    while (splits && stream.length > 0 && status == HTTP_CHUNKED_MORE)
        status = http_chunked_decode(&chunked, target_take_piece(&stream, &seed), data);
    if (!splits)
        status = http_chunked_decode(&chunked, stream, data);
    return status;
}

bool heads_take_chunks(struct slice stream, struct writer *data)
{
    struct writer in_pieces = {0};
    enum http_chunked_status status = decode(stream, false, data);

    HOLDS(decode(stream, true, &in_pieces) == status);
    HOLDS(status == HTTP_CHUNKED_MALFORMED || target_is_same(writer_result(data), writer_result(&in_pieces)));
    free(in_pieces.data);
    return status == HTTP_CHUNKED_DONE;
}

#include "mcp/outbox.h"

#include "base/writer.h"
#include "mcp/rpc.h"
#include "program/message.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define READER_SECONDS 600 /* long, as a person may have suspended the client */

static void fail(struct outbox *outbox, const char *cause)
{
    message("cannot write to the client: %s", cause);
    outbox->is_closed = outbox->has_failed = true;
}

/* Standard output may block, so no write is larger than what a pipe with room is sure to take. */
static void send_bytes(struct outbox *outbox, struct slice bytes)
{
    while (bytes.length > 0 && !outbox->is_closed) {
        struct pollfd ends[] = {{STDOUT_FILENO, POLLOUT}, {outbox->interruption, POLLIN}};

        if (poll(ends, COUNT_OF(ends), 1000 * READER_SECONDS) == 0) {
            fail(outbox, "it has read nothing for 10 minutes");
            return;
        }
        ssize_t count =
            ends[0].revents ? write(STDOUT_FILENO, bytes.data, slice_first(bytes, PIPE_BUF).length) : 0;
        if (ends[1].revents || (count < 0 && (errno == EPIPE || errno == ECONNRESET)))
            outbox->is_closed = true;
        else if (count < 0 && errno != EAGAIN)
            fail(outbox, strerror(errno));
        else if (count > 0)
            bytes = slice_after(bytes, (size_t)count);
    }
}

void outbox_send(struct outbox *outbox, json_t *message)
{
    json_t *text = rpc_as_text(message, JSON_COMPACT);
    struct writer line = {0};

    if (text && writer_grow(&line, json_string_length(text) + 1)) {
        writer_text(&line, json_string_value(text));
        writer_char(&line, '\n');
        send_bytes(outbox, writer_result(&line));
    } else if (!outbox->is_closed) {
        fail(outbox, "out of memory");
    }
    free(line.data);
    json_decref(text);
    json_decref(message);
}

void outbox_offer(struct outbox *outbox, json_t *message)
{
    if (poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, 0) > 0)
        outbox_send(outbox, message);
    else
        json_decref(message);
}

struct outbox_replies *outbox_replies_new(struct outbox *outbox, bool is_batch)
{
    struct outbox_replies *replies = malloc(sizeof *replies);

    INVARIANT(replies != NULL);
    *replies = (struct outbox_replies){outbox, is_batch ? json_array() : NULL, .references = 1};
    return replies;
}

void outbox_replies_add(struct outbox_replies *replies, json_t *reply)
{
    if (!replies->gathered)
        outbox_send(replies->outbox, reply);
    else if (json_array_append_new(replies->gathered, reply) != 0)
        fail(replies->outbox, "out of memory");
}

/* JSON-RPC 2.0, section 6: a batch that needs no reply gets nothing, and not an empty array. */
void outbox_replies_release(struct outbox_replies *replies)
{
    if (--replies->references > 0)
        return;
    if (json_array_size(replies->gathered) > 0)
        outbox_send(replies->outbox, replies->gathered);
    else
        json_decref(replies->gathered);
    free(replies);
}

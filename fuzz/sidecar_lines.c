/* What a sidecar that was taken over could send to its supervisor. The supervisor has given it no command. */

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "channel/sidecar_link.h"
#include "fuzz/target.h"

/* The line itself is what reaches the log, so it is parsed again, in the lenient way of a log's reader. */
static bool check_record(void *count, struct slice line, const json_t *parsed)
{
    json_t *record = json_loadb(line.data, line.length, 0, NULL);
    const char *event = json_text(record, "event");
    char word[32];

    snprintf(word, sizeof word, " %s ", event);
    HOLDS(json_equal(record, parsed) && !strchr(event, ' '));
    HOLDS(strstr(*(size_t *)count == 0 ? " start " : " egress ingress close probe gap stop ", word));
    HOLDS(strcmp(json_text(record, "sandbox"), "box") == 0 &&
          strcmp(json_text(record, "instance"), "1") == 0);
    HOLDS(line.length <= AUDIT_LINE_MAX &&
          memchr(line.data, '\n', line.length) == line.data + line.length - 1);
    json_decref(record);
    ++*(size_t *)count;
    return true;
}

void target_run(struct slice input)
{
    struct arena_mark mark = arena_mark();
    size_t count = 0;
    struct sidecar_link link = sidecar_link_of(check_record, &count);
    struct error error = {0};
    int sidecar;

    input = slice_first(input, 32 * KIB);
    child_socket_pair(SOCK_STREAM, &link.fd, &sidecar);
    HOLDS(input.length == 0 || write(sidecar, input.data, input.length) == (ssize_t)input.length);
    shutdown(sidecar, SHUT_WR);

    bool has_begun = sidecar_link_begin(&link, json_pack("{ss ss}", "name", "box", "instance", "1"), &error);
    HOLDS(has_begun != error_is_set(&error) && (!has_begun || count > 0));
    sidecar_link_end(&link);
    error_clear(&error);
    close(sidecar);
    arena_release(mark);
}

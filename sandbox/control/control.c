#include "sandbox/control/control.h"

#include "base/wipe.h"
#include "system/packet.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#define PACKET_MAX (32 * KIB)
#define IN_A_FILE "{}" /* the packet that comes with a long message's file */

static const char *const type_words[] = {
    [CONTROL_BEGIN] = "begin",
    [CONTROL_END] = "end",
    [CONTROL_ENTER] = "enter",
    [CONTROL_STATE] = "state",
    [CONTROL_RELOAD] = "reload",
    [CONTROL_RESUME] = "resume",
    [CONTROL_KEEP_ALIVE] = "keep_alive",
    [CONTROL_GATEWAY_STARTED] = "gateway_started",
    [CONTROL_DOWN] = "down",
    [CONTROL_DONE] = "done",
    [CONTROL_FAILED] = "failed",
    [CONTROL_BLOCKED] = "blocked",
    [CONTROL_NOTICE] = "notice",
    [CONTROL_FROZEN] = "frozen",
    [CONTROL_THAWED] = "thawed",
    [CONTROL_WAITING] = "waiting",
    [CONTROL_SETTLED] = "settled",
    [CONTROL_TIMED_OUT] = "timed_out",
    [CONTROL_IDLE] = "idle",
    [CONTROL_STOPPED] = "stopped",
};

static bool send_in_a_file(int socket, struct slice text)
{
    int file = memfd_create("control", MFD_CLOEXEC);
    bool is_sent = pwrite(file, text.data, text.length, 0) == (ssize_t)text.length &&
                   packet_send(socket, IN_A_FILE, strlen(IN_A_FILE), &file, 1);

    close(file);
    return is_sent;
}

bool control_send(int socket, enum control_type type, json_t *fields, int fd)
{
    json_t *message = json_pack("{si ss}", "v", CONTROL_VERSION, "type", type_words[type]);
    char *text =
        !fields || json_object_update(message, fields) == 0 ? json_dumps(message, JSON_COMPACT) : NULL;
    bool is_sent = false;

    if (text && strlen(text) <= PACKET_MAX)
        is_sent = packet_send(socket, text, strlen(text), &fd, fd < 0 ? 0 : 1);
    else if (text && fd < 0)
        is_sent = send_in_a_file(socket, slice_of(text));
    wipe_free(text);
    json_decref(message);
    json_decref(fields);
    return is_sent;
}

json_t *control_write_error(struct error *error)
{
    json_t *fields = json_pack("{ss%}", "error", error_lines(error).data, error_lines(error).length);

    error_clear(error);
    return fields;
}

void control_read_error(const struct control_message *message, struct error *error)
{
    const char *lines = json_text(message->fields, "error");

    if (lines[0])
        error_add_lines(error, slice_of(lines));
    else
        error_add(error, "the sandbox has ended, or its supervisor gave no answer in time");
}

/* Takes over the file. */
static json_t *load_file(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    json_t *content = NULL;

    if (bytes != MAP_FAILED) {
        content = json_loadb(bytes, (size_t)size, 0, NULL);
        munmap(bytes, (size_t)size);
    }
    close(file);
    return content;
}

static enum control_type type_of(const json_t *fields)
{
    enum control_type type = CONTROL_NONE;

    for (enum control_type known = CONTROL_BEGIN; known < COUNT_OF(type_words); known++) {
        if (strcmp(json_text(fields, "type"), type_words[known]) == 0)
            type = known;
    }
    if (!fields || type == CONTROL_DOWN || type == CONTROL_GATEWAY_STARTED)
        return type;
    return json_number_at(fields, "v") == CONTROL_VERSION ? type : CONTROL_OTHER_VERSION;
}

struct control_message control_receive(int socket, int timeout_ms)
{
    struct control_message message = {.fd = -1};
    char packet[PACKET_MAX];

    if (poll(&(struct pollfd){socket, POLLIN}, 1, timeout_ms) <= 0)
        return message;
    ssize_t length = packet_receive(socket, packet, sizeof packet, &message.fd, 1);

    if (length > 0 && slice_equals((struct slice){packet, (size_t)length}, IN_A_FILE)) {
        message.fields = load_file(message.fd);
        message.fd = -1;
    } else if (length > 0) {
        message.fields = json_loadb(packet, (size_t)length, 0, NULL);
    }
    explicit_bzero(packet, length > 0 ? (size_t)length : 0); /* a reload brings secrets */
    message.type = type_of(message.fields);
    return message;
}

void control_release(struct control_message *message)
{
    json_decref(message->fields);
    if (message->fd >= 0)
        close(message->fd);
    *message = (struct control_message){.fd = -1};
}

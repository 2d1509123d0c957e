#include "sandbox/local/network_files.h"

#include "base/arena.h"
#include "init/protocol.h"
#include "sandbox/local/view.h"
#include "system/inside_link.h"
#include "system/path.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LINKS_MAX 8

const char *network_files_address(const struct spec *spec, uint32_t offset)
{
    struct address_range range = inside_range(&spec->inside.range);

    return arena_string(inet_ntoa(inside_address(socket_address_of(&range.first, 0).ipv4.sin_addr, offset)));
}

/*
 * Where the sandbox will look for this file: resolv.conf is often a link into /run, which is empty there.
 * NULL if it would have to be made in a read-only folder.
 */
static const char *place_of(const char *path)
{
    char target[PATH_MAX];

    for (int i = 0; i < LINKS_MAX && view_is_system(path); i++) {
        ssize_t length = readlink(path, target, sizeof target - 1);

        if (length < 0)
            return access(path, F_OK) == 0 ? path : NULL;
        target[length] = '\0';
        path = path_tidy(target[0] == '/' ? target : arena_format("%s/%s", path_parent(path), target));
        if (path_is_within(path, "/var/run"))
            path = path_moved(path, "/var/run", "/run");
    }
    return view_is_system(path) ? NULL : path;
}

/* The operator's own mount wins. */
static const char *free_place_of(const struct spec *spec, const char *path)
{
    const char *place = place_of(path);

    for (size_t i = 0; place && i < spec->mounts.count; i++) {
        if (path_is_within(place, spec->mounts.items[i].target))
            return NULL;
    }
    return place;
}

static bool has_word(struct slice line, const char *word)
{
    line = slice_cut(&line, '#');
    while (line.length > 0) {
        struct slice next = slice_first(line, slice_span_until(line, " \t"));

        if (slice_equals_nocase(next, word))
            return true;
        line = slice_after(line, next.length + 1);
    }
    return false;
}

/* Only the lines for loopback hold inside. Programs expect the machine's own name to resolve. */
static void write_hosts(FILE *file)
{
    FILE *own = fopen("/etc/hosts", "re");
    char machine[HOST_NAME_MAX + 1] = "";
    const char *missing[] = {"localhost", gethostname(machine, sizeof machine) == 0 ? machine : NULL};
    char *line = NULL;
    size_t size = 0;

    while (own && getline(&line, &size, own) > 0) {
        struct slice text = slice_trim(slice_of(line));
        bool is_ipv4 = slice_starts_with(text, "127.");

        if (is_ipv4 || slice_equals(slice_first(text, slice_span_until(text, " \t")), "::1"))
            fprintf(file, "%.*s\n", SLICE_ARGS(text));
        for (size_t i = 0; is_ipv4 && i < COUNT_OF(missing); i++)
            missing[i] = missing[i] && has_word(text, missing[i]) ? NULL : missing[i];
    }
    for (size_t i = 0; i < COUNT_OF(missing); i++) {
        if (missing[i])
            fprintf(file, "127.0.0.1 %s\n", missing[i]);
    }
    free(line);
    if (own)
        fclose(own);
}

/* A file in memory, as the next descriptor. `how` is bwrap's option. */
static void add_file(struct string_list *argv, int *fds, size_t *fd_count, const char *how, const char *place,
                     const char *content)
{
    int fd = place ? memfd_create("file", MFD_CLOEXEC) : -1;

    if (!place)
        return;
    if (pwrite(fd, content, strlen(content), 0) < 0) {
        close(fd);
        return;
    }
    STRING_LIST_ADD(argv, how, arena_format("%zu", *fd_count), place);
    fds[(*fd_count)++] = fd;
}

void network_files_add(const struct spec *spec, struct string_list *argv, int *fds, size_t *fd_count)
{
    char *hosts = NULL;
    size_t size;
    FILE *file = spec->inside.is_transparent ? open_memstream(&hosts, &size) : NULL;

    add_file(argv, fds, fd_count, "--file", NODE_HOOK_PATH, NODE_HOOK_TEXT);
    if (!file)
        return;
    write_hosts(file);
    if (fclose(file) == 0)
        add_file(argv, fds, fd_count, "--ro-bind-data", free_place_of(spec, "/etc/hosts"), hosts);
    add_file(argv, fds, fd_count, "--ro-bind-data", free_place_of(spec, "/etc/resolv.conf"),
             arena_format("nameserver %s\n", network_files_address(spec, INSIDE_RESOLVER_OFFSET)));
    free(hosts);
}

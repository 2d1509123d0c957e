#include "init/node_warning.h"

#include "base/macros.h"
#include "init/protocol.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool find_node(char *real)
{
    char path[PATH_MAX];

    for (const char *rest = getenv("PATH"); rest && *rest;) {
        size_t length = strcspn(rest, ":");

        snprintf(path, sizeof path, "%.*s/node", (int)length, rest);
        if (access(path, X_OK) == 0)
            return realpath(path, real) != NULL;
        rest += length + (rest[length] == ':');
    }
    return false;
}

/* Running it would take longer than the whole start of a command. */
static bool is_node_22(const char *node)
{
    char path[2 * PATH_MAX];
    char header[4 * KIB] = "";

    snprintf(path, sizeof path, "%.*s/../include/node/node_version.h", (int)(strrchr(node, '/') - node),
             node);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_read = read(fd, header, sizeof header - 1) > 0;

    close(fd);
    return is_read && strstr(header, "#define NODE_MAJOR_VERSION 22\n");
}

/* Node's own --disable-warning would stop an older Node that the command might start. */
void node_warning_silence(void)
{
    const char *given = getenv("NODE_OPTIONS");
    char node[PATH_MAX];
    char *options;

    if (getenv("NODE_USE_ENV_PROXY") && find_node(node) && is_node_22(node) &&
        access(NODE_HOOK_PATH, R_OK) == 0 &&
        asprintf(&options, "--require " NODE_HOOK_PATH "%s%s", given ? " " : "", given ? given : "") > 0)
        setenv("NODE_OPTIONS", options, true);
}

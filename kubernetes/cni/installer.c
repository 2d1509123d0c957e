#include "kubernetes/cni/installer.h"

#include "base/json.h"
#include "base/notice.h"
#include "kubernetes/cni/plugin.h"
#include "system/file.h"
#include "system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define OWN_FILE "00-0-postern.conflist"
#define CHECK_MS 1000
#define PROGRAM_MAX (64 * MIB)

/* NULL if the node has none yet. */
static const char *find_nodes_file(const char *folder)
{
    const char *first = NULL;
    glob_t found = {0};

    glob(arena_format("%s/*.{conf,conflist,json}", folder), GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (!strstr(found.gl_pathv[i], "/" OWN_FILE) && (!first || strcmp(found.gl_pathv[i], first) < 0))
            first = arena_string(found.gl_pathv[i]);
    }
    globfree(&found);
    return first;
}

/* NULL if the file is not whole. */
static char *chained_text(const char *path)
{
    json_t *list = json_load_file(path, 0, NULL);

    if (json_text(list, "type")[0])
        list = json_pack("{ss ss s[o]}", "cniVersion", json_text(list, "cniVersion"), "name",
                         json_text(list, "name"), "plugins", list);
    json_t *plugin = json_pack("{ss s{sb}}", "type", PLUGIN_TYPE, "capabilities", PLUGIN_CAPABILITY, true);
    char *text = json_array_append_new(json_object_get(list, "plugins"), plugin) == 0
                     ? json_dumps(list, JSON_INDENT(2))
                     : NULL;

    json_decref(list);
    return text;
}

static bool chain(const char *folder, struct error *error)
{
    const char *own = arena_format("%s/" OWN_FILE, folder);
    const char *nodes = find_nodes_file(folder);

    if (!nodes) {
        unlink(own); /* or the node would seem to have a network */
        return true;
    }
    if (strcmp(nodes, own) < 0)
        return error_add(error, "%s comes before " OWN_FILE ", so the runtime would not use the plugin",
                         nodes);
    char *text = chained_text(nodes);
    bool is_current = !text || strcmp(text, file_read_text(own)) == 0;
    bool is_written = is_current || file_write(own, slice_of(text), 0600);

    free(text);
    if (!is_current && is_written)
        notice("chained to %s", nodes);
    return is_written || error_add(error, "cannot write %s: %s", own, strerror(errno));
}

bool installer_run(const char *programs, const char *configurations, struct error *error)
{
    const char *program = arena_format("%s/" PLUGIN_TYPE, programs);
    struct pollfd signals = {process_catch_signals((const int[]){SIGTERM, SIGINT, 0}), POLLIN};
    int lock = open(configurations, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct slice own = file_read("/proc/self/exe", PROGRAM_MAX);
    bool is_chained = true;

    if (lock < 0 || flock(lock, LOCK_SH) != 0)
        return error_add(error, "cannot use %s: %s", configurations, strerror(errno));
    if (!own.data || !file_write(program, own, 0755))
        return error_add(error, "cannot write %s: %s", program, strerror(errno));
    do {
        struct arena_mark mark = arena_mark();

        is_chained = chain(configurations, error);
        arena_release(mark);
    } while (is_chained && poll(&signals, 1, CHECK_MS) == 0);

    /* In an upgrade the next installer runs already, and no pod must start without the plugin meanwhile. */
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) {
        unlink(arena_format("%s/" OWN_FILE, configurations));
        poll(NULL, 0, CHECK_MS); /* for the runtime to notice */
        unlink(program);
    }
    return is_chained;
}

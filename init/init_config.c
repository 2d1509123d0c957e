#include "init/init_config.h"

#include "init/protocol.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct init_config init_config;

static unsigned long long take_number(const char *name)
{
    const char *text = getenv(name);
    unsigned long long number = text ? strtoull(text, NULL, 10) : 0;

    unsetenv(name);
    return number;
}

static char *take_text(const char *name)
{
    const char *text = getenv(name);
    char *copy = text && text[0] ? strdup(text) : NULL;

    unsetenv(name);
    return copy;
}

void init_config_read_limits(void)
{
    init_config.open_files = take_number(INIT_CONFIG_OPEN_FILES);
    init_config.processes = take_number(INIT_CONFIG_PROCESSES);
    init_config.data_bytes = take_number(INIT_CONFIG_DATA_BYTES);
}

void init_config_read(void)
{
    init_config.sidecar = take_text(INIT_CONFIG_SIDECAR);
    init_config.shared_folders = take_text(INIT_CONFIG_SHARED_FOLDERS);
    init_config.vanishing_folders = take_text(INIT_CONFIG_VANISHING_FOLDERS);
    init_config.permits_debuggers = take_number(INIT_CONFIG_DEBUGGERS);
    init_config.permits_browsers = take_number(INIT_CONFIG_BROWSERS);
    init_config.marks_unread_input = take_number(INIT_CONFIG_MARKS_UNREAD);
    init_config.must_be_readable = take_number(INIT_CONFIG_READABLE);
    init_config_read_limits();
    init_config.operator_uid = (uid_t)take_number(INIT_CONFIG_OPERATOR_UID);
    init_config.operator_gid = (gid_t)take_number(INIT_CONFIG_OPERATOR_GID);
    init_config.started_at = (long long)take_number(INIT_CONFIG_STARTED_AT);
}

/* A limit that is lower already stays. */
static void limit(unsigned resource, rlim_t most)
{
    struct rlimit present;

    if (most > 0 && getrlimit(resource, &present) == 0 && most <= present.rlim_max &&
        setrlimit(resource, &(struct rlimit){most, most}) != 0)
        _exit(EXIT_POSTERN_FAILED);
}

void init_config_apply(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    /* So that the kernel, out of memory, ends a command and not init. */
    dprintf(score, "1000");
    close(score);
    limit(RLIMIT_NOFILE, init_config.open_files);
    limit(RLIMIT_NPROC, init_config.processes);
    limit(RLIMIT_DATA, init_config.data_bytes);
    if (init_config.shared_folders && getuid() != 0)
        umask(0); /* this user cannot give its files away */
}

static int hand_back(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind != FTW_NS && place->level > 0 && status->st_uid != init_config.operator_uid &&
        status->st_ctime >= init_config.started_at &&
        lchown(path, init_config.operator_uid, init_config.operator_gid) != 0)
        return FTW_SKIP_SUBTREE; /* it is read-only */
    return FTW_CONTINUE;
}

void init_config_hand_back_files(void)
{
    char *folders = getuid() == 0 && init_config.shared_folders ? strdup(init_config.shared_folders) : NULL;

    for (char *rest = folders; rest;)
        nftw(strsep(&rest, "\n"), hand_back, 32, FTW_PHYS | FTW_MOUNT | FTW_ACTIONRETVAL);
    free(folders);
}

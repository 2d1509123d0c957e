#include "sandbox/init/terms.h"

#include "sandbox/init/protocol.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct terms terms;

static unsigned long long take_number(const char *name)
{
    const char *text = getenv(name);
    unsigned long long number = text ? strtoull(text, NULL, 10) : 0;

    unsetenv(name);
    return number;
}

void terms_take(void)
{
    const char *folders = getenv(TERM_SHARED_FOLDERS);

    terms.shared_folders = folders && folders[0] ? strdup(folders) : NULL;
    unsetenv(TERM_SHARED_FOLDERS);
    terms.permits_debuggers = take_number(TERM_DEBUGGERS);
    terms.permits_browsers = take_number(TERM_BROWSERS);
    terms.open_files = take_number(TERM_OPEN_FILES);
    terms.processes = take_number(TERM_PROCESSES);
    terms.data_bytes = take_number(TERM_DATA_BYTES);
    terms.operator_uid = (uid_t)take_number(TERM_OPERATOR_UID);
    terms.operator_gid = (gid_t)take_number(TERM_OPERATOR_GID);
    terms.started_at = (long long)take_number(TERM_STARTED_AT);
}

/* A limit that is lower already stays. */
static void limit(unsigned resource, rlim_t most)
{
    struct rlimit present;

    if (most > 0 && getrlimit(resource, &present) == 0 && most <= present.rlim_max &&
        setrlimit(resource, &(struct rlimit){most, most}) != 0)
        _exit(EXIT_POSTERN_FAILED);
}

void terms_impose(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    /* So that the kernel, out of memory, ends a command and not init. */
    dprintf(score, "1000");
    close(score);
    limit(RLIMIT_NOFILE, terms.open_files);
    limit(RLIMIT_NPROC, terms.processes);
    limit(RLIMIT_DATA, terms.data_bytes);
    if (terms.shared_folders && getuid() != 0)
        umask(0); /* this user cannot give its files away */
}

static int hand_back(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind != FTW_NS && place->level > 0 && status->st_uid != terms.operator_uid &&
        status->st_ctime >= terms.started_at && lchown(path, terms.operator_uid, terms.operator_gid) != 0)
        return FTW_SKIP_SUBTREE; /* it is read-only */
    return FTW_CONTINUE;
}

void terms_hand_back_files(void)
{
    for (char *rest = getuid() == 0 ? terms.shared_folders : NULL, *folder; (folder = strsep(&rest, "\n"));)
        nftw(folder, hand_back, 32, FTW_PHYS | FTW_MOUNT | FTW_ACTIONRETVAL);
}

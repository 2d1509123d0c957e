#include "proxy/folder_rules.h"

#include "common/message.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/landlock.h>
#include <openssl/x509.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRUNCATE (1ULL << 14) /* older headers lack it */
#define READ LANDLOCK_ACCESS_FS_READ_FILE
#define APPEND (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG | TRUNCATE)

struct rules {
    int fd;
    uint64_t known; /* the rights that this kernel has */
    int error;
};

/* What is not there now gets no rule. */
static void allow(struct rules *rules, const char *path, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {rights & rules->known, open(path, O_PATH | O_CLOEXEC)};

    if (rule.parent_fd < 0)
        return;
    if (syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
        rules->error = errno;
    close(rule.parent_fd);
}

/*
 * The folder that has its name and, if that is a link, the folder that has the file. Not for a pipe or a
 * device.
 */
static void allow_around(struct rules *rules, const char *file, uint64_t rights)
{
    char path[PATH_MAX];
    struct stat status;

    if (!file || stat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    snprintf(path, sizeof path, "%s", file);
    allow(rules, dirname(path), rights);
    if (realpath(file, path))
        allow(rules, dirname(path), rights);
}

/*
 * OpenSSL opens an authority's file when it first meets it, and the distributions' are links to other
 * folders.
 */
static void allow_authorities(struct rules *rules)
{
    const char *named = getenv(X509_get_default_cert_dir_env());
    char path[PATH_MAX];

    for (struct slice rest = slice_of(named ? named : X509_get_default_cert_dir()); rest.length > 0;) {
        struct slice folder = slice_cut(&rest, ':');
        snprintf(path, sizeof path, "%.*s", SLICE_ARGS(folder));
        allow(rules, path, READ);
    }
    allow(rules, "/usr/share/ca-certificates", READ);
    allow(rules, "/usr/local/share/ca-certificates", READ);
}

static uint64_t rights_of_version(long version)
{
    static const unsigned counts[] = {0, 13, 14, 15, 15, 16};

    return (1ULL << counts[version < (long)COUNT_OF(counts) ? (size_t)version : COUNT_OF(counts) - 1]) - 1;
}

enum folder_rules_result folder_rules_apply(const struct options *options)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    if (version < 1)
        return FOLDER_RULES_UNAVAILABLE;
    struct landlock_ruleset_attr handled = {.handled_access_fs = rights_of_version(version)};
    struct rules rules = {(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                          handled.handled_access_fs};

    rules.error = rules.fd < 0 ? errno : 0;
    allow(&rules, "/etc", READ);
    allow(&rules, "/dev/urandom", READ); /* for c-ares's query ids */
    allow_around(&rules, "/etc/resolv.conf", READ);
    allow_around(&rules, "/etc/hosts", READ);
    allow_around(&rules, options->has_channel ? NULL : policy_source_path(&options->source), READ);
    allow_around(&rules, options->audit_path, APPEND);
    if (options->gateway && options->gateway->has_tls)
        allow_authorities(&rules);
    if (!rules.error && syscall(SYS_landlock_restrict_self, rules.fd, 0) != 0)
        rules.error = errno;
    close(rules.fd);
    if (rules.error)
        message("cannot confine the sidecar with Landlock: %s", strerror(rules.error));
    return rules.error ? FOLDER_RULES_FAILED : FOLDER_RULES_IN_FORCE;
}

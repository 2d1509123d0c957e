#include "proxy/confinement/folder_rules.h"

#include <dirent.h>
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
    struct landlock_path_beneath_attr rule = {.allowed_access = rights & rules->known,
                                              .parent_fd = open(path, O_PATH | O_CLOEXEC)};

    if (rule.parent_fd < 0)
        return;
    if (syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
        rules->error = errno;
    close(rule.parent_fd);
}

static void allow_real_folder(struct rules *rules, const char *file, uint64_t rights)
{
    char path[PATH_MAX];
    struct stat status;

    if (file && realpath(file, path) && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        allow(rules, dirname(path), rights);
}

/*
 * A deployment swaps a link on the way, so the folder of each link counts too, unless it is as wide as /var
 * or /dev.
 */
static void allow_reading(struct rules *rules, const char *file)
{
    char way[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;

    allow_real_folder(rules, file, READ);
    snprintf(way, sizeof way, "%s", file ? file : ".");
    for (char *rest = way; strcmp(rest, ".") != 0 && rest[strspn(rest, "/")];) {
        bool is_link = lstat(rest, &status) == 0 && S_ISLNK(status.st_mode);
        rest = dirname(rest);
        if (is_link && realpath(rest, real) && strchr(real + 1, '/'))
            allow(rules, real, READ);
    }
}

static void allow_resolver_files(struct rules *rules)
{
    /* Besides /etc, where network managers keep the file that resolv.conf is, or will be, a link to. */
    static const char *const places[] = {"/etc", "/run/systemd/resolve", "/run/NetworkManager",
                                         "/run/resolvconf", "/mnt/wsl"};

    for (size_t i = 0; i < COUNT_OF(places); i++)
        allow(rules, places[i], READ);
    allow_real_folder(rules, "/etc/resolv.conf", READ);
    allow_real_folder(rules, "/etc/hosts", READ);
    allow(rules, "/dev/urandom", READ); /* for c-ares's query ids */
}

/* OpenSSL opens an authority's file when it first meets it, and such files are mostly links. */
static void allow_authorities(struct rules *rules)
{
    const char *named = getenv(X509_get_default_cert_dir_env());
    char path[PATH_MAX];

    for (struct slice rest = slice_of(named ? named : X509_get_default_cert_dir()); rest.length > 0;) {
        struct slice folder = slice_cut(&rest, ':');
        snprintf(path, sizeof path, "%.*s", SLICE_ARGS(folder));
        allow(rules, path, READ);
        DIR *files = opendir(path);
        for (const struct dirent *entry; files && (entry = readdir(files));) {
            snprintf(path, sizeof path, "%.*s/%s", SLICE_ARGS(folder), entry->d_name);
            if (slice_span(slice_tail(slice_of(entry->d_name), '.'), "0123456789") > 0) /* HASH.0 */
                allow(rules, path, READ);
        }
        if (files)
            closedir(files);
    }
    allow(rules, "/usr/share/ca-certificates", READ); /* where an update replaces them */
}

static uint64_t rights_of_version(long version)
{
    static const unsigned counts[] = {0, 13, 14, 15, 15, 16};

    return (1ULL << counts[version < (long)COUNT_OF(counts) ? (size_t)version : COUNT_OF(counts) - 1]) - 1;
}

enum folder_rules_result folder_rules_apply(const struct confinement_needs *needs, struct error *error)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    if (version < 1)
        return FOLDER_RULES_UNAVAILABLE;
    struct landlock_ruleset_attr handled = {.handled_access_fs = rights_of_version(version)};
    struct rules rules = {.fd = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                          .known = handled.handled_access_fs};

    rules.error = rules.fd < 0 ? errno : 0;
    allow_resolver_files(&rules);
    for (size_t i = 0; i < needs->policy_files.count; i++)
        allow_reading(&rules, needs->policy_files.items[i]);
    for (size_t i = 0; needs->secrets && i < needs->secrets->count; i++)
        allow_reading(&rules, needs->secrets->items[i].file);
    for (size_t i = 0; i < needs->folders.count; i++)
        allow(&rules, needs->folders.items[i], READ);
    allow_real_folder(&rules, needs->audit_path, APPEND);
    if (needs->gateway && needs->gateway->has_tls && !needs->gateway->authority_pem)
        allow_authorities(&rules);
    if (!rules.error && syscall(SYS_landlock_restrict_self, rules.fd, 0) != 0)
        rules.error = errno;
    close(rules.fd);
    if (!rules.error)
        return FOLDER_RULES_IN_FORCE;
    error_add(error, "cannot confine the sidecar with Landlock: %s", strerror(rules.error));
    return FOLDER_RULES_FAILED;
}

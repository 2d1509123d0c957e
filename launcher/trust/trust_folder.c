#include "launcher/trust/trust_folder.h"

#include "base/arena.h"
#include "init/protocol.h"
#include "launcher/trust/java_keystore.h"
#include "launcher/trust/nss_database.h"
#include "sandbox/environment.h"
#include "sandbox/local/view.h"
#include "system/path.h"
#include "tls/authority.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUNDLE TRUST_FOLDER "/bundle.pem"
#define NSS_FOLDER_SIZE (2 * MIB)

static struct string_list variables_for_clients(void)
{
    /* Most of these replace the system's authorities, so their file has those too. */
    static const char *const take_the_bundle[] = {"SSL_CERT_FILE",
                                                  "REQUESTS_CA_BUNDLE",
                                                  "CURL_CA_BUNDLE",
                                                  "GIT_SSL_CAINFO",
                                                  "PIP_CERT",
                                                  "DENO_CERT",
                                                  "AWS_CA_BUNDLE",
                                                  "CARGO_HTTP_CAINFO",
                                                  "NIX_SSL_CERT_FILE",
                                                  "NODE_EXTRA_CA_CERTS",
                                                  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                                  "CONDA_SSL_VERIFY",
                                                  "NPM_CONFIG_CAFILE",
                                                  "HTTPLIB2_CA_CERTS",
                                                  "HEX_CACERTS_PATH"};
    struct string_list variables = {0};

    for (size_t i = 0; i < COUNT_OF(take_the_bundle); i++)
        STRING_LIST_ADD(&variables, arena_format("%s=" BUNDLE, take_the_bundle[i]));
    STRING_LIST_ADD(&variables, "APT_CONFIG=" TRUST_FOLDER "/apt.conf",
                    "SYSTEM_WGETRC=" TRUST_FOLDER "/wgetrc");
    return variables;
}

/* A sandbox that had this home before may have left a link there, and an engine would make root's folders. */
static bool make_nss_mount_point(const char *kept_home)
{
    static const char *const steps[] = {".pki", "nssdb"};
    int folder = open(kept_home, O_PATH | O_DIRECTORY | O_CLOEXEC);

    for (size_t i = 0; i < COUNT_OF(steps) && folder >= 0; i++) {
        int parent = folder;

        mkdirat(parent, steps[i], 0700);
        folder = openat(parent, steps[i], O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(parent);
    }
    return folder >= 0 && close(folder) == 0;
}

/* Chromium looks only in the home folder. Where the operator has mounted that, it is left as it is. */
static void mount_nss_folder(struct spec *spec)
{
    bool is_root = spec->settings.user && strcmp(spec->settings.user, "root") == 0 && !spec->kept_home;
    const char *home = !spec->image ? view_home() : is_root ? "/root" : SANDBOX_HOME;
    const char *target = arena_format("%s/.pki/nssdb", home);

    for (const struct mount *mount = spec->mounts.items; mount < spec->mounts.items + spec->mounts.count;
         mount++) {
        if (mount->source != spec->kept_home && path_is_within(target, mount->target))
            return;
    }
    if (spec->kept_home && !make_nss_mount_point(spec->kept_home))
        return;
    mounts_append(&spec->mounts, (struct mount){"tmpfs", target, MOUNT_TMPFS, .size = NSS_FOLDER_SIZE});
    spec->nss_folder = target;
}

void trust_folder_plan(struct sandbox *sandbox)
{
    struct spec *spec = sandbox->spec;
    const char *folder = state_trust_folder(spec->identity.instance.text);

    spec->opens_tls = policy_inspects(&spec->policy) && spec->policy.mode != POLICY_OPEN;
    if (!spec->opens_tls)
        return;
    mounts_append(&spec->mounts, (struct mount){folder, TRUST_FOLDER, MOUNT_READ_ONLY, .is_private = true});
    mount_nss_folder(spec);
    spec->trust_variables = variables_for_clients();
}

/* A container's user need not be ours, so all may read these. The state folder around them is private. */
static bool make_folder(const char *path, struct error *error)
{
    return (mkdir(path, 0755) == 0 && chmod(path, 0755) == 0) ||
           error_add(error, "cannot make %s: %s", path, strerror(errno));
}

static bool write_file(const char *folder, const char *name, struct slice content, struct error *error)
{
    int fd = open(arena_format("%s/%s", folder, name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool is_written = fd >= 0 && fchmod(fd, 0644) == 0 &&
                      write(fd, content.data, content.length) == (ssize_t)content.length;

    if (!is_written)
        error_add(error, "cannot write %s/%s: %s", folder, name, strerror(fd < 0 ? errno : ENOSPC));
    close(fd);
    return is_written;
}

static bool link_nss_folder(const struct spec *spec, const char *folder, struct error *error)
{
    return !spec->nss_folder || symlink(spec->nss_folder, arena_format("%s/" TRUST_NSS_LINK, folder)) == 0 ||
           error_add(error, "cannot make a link in %s: %s", folder, strerror(errno));
}

/* `all` ends with the sandbox's own authority. */
static bool write_files(const char *folder, const struct bundle *all, const X509 *own, struct error *error)
{
    const char *nss_folder = arena_format("%s/nssdb", folder);
    char *all_pem = bundle_to_pem(all);
    char *own_pem = bundle_to_pem(&(struct bundle){all->certificates + all->count - 1, 1});
    struct writer keystore = {0};
    bool is_written = all_pem && own_pem && java_keystore_write(all, &keystore);

    if (!is_written)
        error_add(error, "out of memory");
    is_written =
        is_written && make_folder(folder, error) &&
        write_file(folder, "bundle.pem", slice_of(all_pem), error) &&
        write_file(folder, "authority.pem", slice_of(own_pem), error) &&
        write_file(folder, TRUST_KEYSTORE, writer_result(&keystore), error) &&
        write_file(folder, "apt.conf", slice_of("Acquire::https::CAInfo \"" BUNDLE "\";\n"), error) &&
        write_file(folder, "wgetrc", slice_of("ca_certificate = " BUNDLE "\n"), error) &&
        make_folder(nss_folder, error) && nss_database_write(nss_folder, own, error);
    free(all_pem);
    free(own_pem);
    free(keystore.data);
    return is_written;
}

bool trust_folder_make(struct sandbox *sandbox, struct error *error)
{
    const char *folder = state_trust_folder(sandbox->state.instance);
    struct authority authority = {0};
    struct bundle trusted = {0};
    char *trusted_pem = NULL;

    if (!sandbox->spec->opens_tls)
        return true;
    if (bundle_add_this_machine(&trusted, error) && authority_make(&authority, sandbox->state.name, error)) {
        trusted_pem =
            bundle_to_pem(&trusted); /* before our own joins them: no origin is verified against that */
        sandbox->tls_setup =
            json_pack("{so ss}", "authority", authority_to_json(&authority), "trusted", trusted_pem);
    }

    bool is_made = authority.key &&
                   ((sandbox->tls_setup && bundle_add(&trusted, authority.certificate)) ||
                    error_add(error, "out of memory")) &&
                   write_files(folder, &trusted, authority.certificate, error) &&
                   link_nss_folder(sandbox->spec, folder, error);
    free(trusted_pem);
    bundle_free(&trusted);
    authority_free(&authority);
    return is_made;
}

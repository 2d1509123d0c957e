#include "launcher/trust/trust_folder.h"

#include "base/arena.h"
#include "base/notice.h"
#include "init/protocol.h"
#include "launcher/host_programs.h"
#include "launcher/trust/nss_database.h"
#include "sandbox/environment.h"
#include "sandbox/local/view.h"
#include "system/file.h"
#include "system/path.h"
#include "tls/authority.h"
#include "tls/java_keystore.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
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

    const char *target = arena_format("%s/.pki/nssdb", spec->home);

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

/* Each names a file of authorities, for some clients on this machine. */
static const char *const own_variables[] = {"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
                                            "CURL_CA_BUNDLE"};

static bool has_files(const char *pattern)
{
    glob_t found;
    bool has_any = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;

    globfree(&found);
    return has_any;
}

/* A local sandbox has the system's store already. */
static bool has_own_authorities(const struct spec *spec)
{
    bool has_any = spec->image && (has_files("/usr/local/share/ca-certificates/*") ||
                                   has_files("/etc/pki/ca-trust/source/anchors/*"));
    struct bundle bundle = {0};
    struct error error = {0};

    for (size_t i = 0; i < COUNT_OF(own_variables); i++)
        has_any |= environment_or(own_variables[i], "")[0] != '\0';
    if (has_any && !(has_any = bundle_add_this_machine(&bundle, &error)))
        notice("warning: %s", error_cause(&error).text);
    error_clear(&error);
    bundle_free(&bundle);
    return has_any;
}

/* A local sandbox sees the system's files, so for those the variables are enough. Returns whether they were.
 */
static bool pass_on_system_files(struct spec *spec)
{
    struct string_list variables = {0};

    for (size_t i = 0; i < COUNT_OF(own_variables); i++) {
        const char *file = environment_or(own_variables[i], "");
        const char *real = file[0] ? path_real(file) : NULL;

        if (spec->image || (file[0] && !(real && view_is_system(real))))
            return false;
        if (real)
            STRING_LIST_ADD(&variables, arena_format("%s=%s", own_variables[i], real));
    }
    string_list_add_all(&spec->implied_variables, variables.items);
    return true;
}

/* Python's requests prefers these to a program's own choice, such as pip's --cert. They come only if they are
 * set here. */
static bool would_override_a_flag(const char *variable)
{
    struct slice entry = slice_of(variable);
    const char *name = arena_copy(slice_cut(&entry, '='));

    return (strcmp(name, "REQUESTS_CA_BUNDLE") == 0 || strcmp(name, "CURL_CA_BUNDLE") == 0) && !getenv(name);
}

void trust_folder_plan(struct sandbox *sandbox)
{
    struct spec *spec = sandbox->spec;
    const char *folder = state_trust_folder(spec->identity.instance.text);

    spec->opens_tls = policy_inspects(&spec->policy) && spec->policy.mode != POLICY_OPEN;
    if (!spec->opens_tls && pass_on_system_files(spec))
        return;
    spec->has_trust_folder = spec->opens_tls || (spec->supplied.folder && has_own_authorities(spec));
    if (!spec->has_trust_folder)
        return;
    mounts_append(&spec->mounts, (struct mount){folder, TRUST_FOLDER, MOUNT_READ_ONLY, .is_private = true,
                                                .is_implied = !spec->opens_tls});
    if (spec->opens_tls)
        mount_nss_folder(spec);
    for (const char *const *variable = variables_for_clients().items; *variable; variable++) {
        if (spec->opens_tls || !would_override_a_flag(*variable))
            STRING_LIST_ADD(&spec->implied_variables, *variable);
    }
}

static bool link_nss_folder(const struct spec *spec, const char *folder, struct error *error)
{
    return !spec->nss_folder || symlink(spec->nss_folder, arena_format("%s/" TRUST_NSS_LINK, folder)) == 0 ||
           error_add(error, "cannot make a link in %s: %s", folder, strerror(errno));
}

/* `own` is the sandbox's authority, with which `all` then ends; or NULL. */
static bool write_files(const char *folder, const struct bundle *all, const X509 *own, struct error *error)
{
    struct supplied_files files = {folder};
    char *all_pem = bundle_to_pem(all);
    char *own_pem = bundle_to_pem(&(struct bundle){all->certificates + all->count - 1, 1});
    struct writer keystore = {0};
    bool is_written = all_pem && own_pem && java_keystore_write(all, &keystore);

    if (!is_written)
        error_add(error, "out of memory");
    if (is_written) {
        supplied_add(&files, "bundle.pem", slice_of(all_pem));
        supplied_add(&files, TRUST_KEYSTORE, writer_result(&keystore));
        supplied_add(&files, "apt.conf", slice_of("Acquire::https::CAInfo \"" BUNDLE "\";\n"));
        supplied_add(&files, "wgetrc", slice_of("ca_certificate = " BUNDLE "\n"));
    }
    if (is_written && own) {
        supplied_add(&files, "authority.pem", slice_of(own_pem));
        supplied_add(&files, "nssdb", (struct slice){0});
    }
    is_written = is_written && supplied_write(&files, error) &&
                 (!own || nss_database_write(arena_format("%s/nssdb", folder), own, error));
    free(all_pem);
    free(own_pem);
    free(keystore.data);
    return is_written;
}

/* Only certificates are taken from them, never a key. */
static void add_named_authorities(const struct spec *spec, struct bundle *bundle)
{
    struct string_list seen = {0};

    STRING_LIST_ADD(&seen, bundle_path_of_this_machine());
    for (size_t i = 0; i < COUNT_OF(own_variables); i++) {
        const char *path = environment_or(own_variables[i], "");
        const char *pem = string_list_has(seen, path) ? NULL : file_read(path, BUNDLE_SIZE_MAX).data;

        STRING_LIST_ADD(&seen, path);
        if (pem && !host_programs_distrust(path, spec->workspace) && !bundle_add_pem(bundle, pem))
            notice("warning: %s, which %s names, has a damaged certificate", path, own_variables[i]);
    }
}

/* Before any other joins them: no origin is verified against those. */
static bool set_up_sidecar(struct sandbox *sandbox, const struct bundle *trusted, struct authority *authority,
                           struct error *error)
{
    if (!authority_make(authority, sandbox->state.name, error))
        return false;

    char *pem = bundle_to_pem(trusted);
    sandbox->tls_setup = json_pack("{so ss}", "authority", authority_to_json(authority), "trusted", pem);
    free(pem);
    return sandbox->tls_setup || error_add(error, "out of memory");
}

bool trust_folder_make(struct sandbox *sandbox, struct error *error)
{
    const struct spec *spec = sandbox->spec;
    const char *folder = state_trust_folder(sandbox->state.instance);
    struct authority authority = {0};
    struct bundle trusted = {0};

    if (!spec->has_trust_folder)
        return true;

    bool is_made = bundle_add_this_machine(&trusted, error) &&
                   (!spec->opens_tls || set_up_sidecar(sandbox, &trusted, &authority, error));
    if (is_made)
        add_named_authorities(spec, &trusted);
    is_made = is_made &&
              (!spec->opens_tls || bundle_add(&trusted, authority.certificate) ||
               error_add(error, "out of memory")) &&
              write_files(folder, &trusted, authority.certificate, error) &&
              link_nss_folder(spec, folder, error);
    bundle_free(&trusted);
    authority_free(&authority);
    return is_made;
}

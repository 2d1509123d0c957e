#include "proxy/process/pod_trust.h"

#include "base/wipe.h"
#include "system/file.h"
#include "system/pod.h"
#include "tls/java_keystore.h"

#include <errno.h>
#include <string.h>

#define KEPT_AUTHORITY POD_KEPT_FOLDER "/authority.json"

static bool keep(const struct authority *authority)
{
    json_t *object = authority_to_json(authority);
    size_t size = json_dumpb(object, NULL, 0, 0);
    char *text = calloc(1, size + 1);
    bool is_kept = text && size > 0 &&
                   file_write(KEPT_AUTHORITY, (struct slice){text, json_dumpb(object, text, size, 0)}, 0600);

    wipe_free(text);
    json_decref(object);
    return is_kept;
}

static bool load_or_make(const char *pod, struct authority *authority, struct error *error)
{
    if (!file_is_regular(KEPT_AUTHORITY))
        return authority_make(authority, pod, error) &&
               (keep(authority) || error_add(error, "cannot write " KEPT_AUTHORITY ": %s", strerror(errno)));
    json_t *object = json_load_file(KEPT_AUTHORITY, 0, NULL);
    bool is_loaded = authority_from_json(authority, object, error);

    json_decref(object);
    return is_loaded;
}

static bool add_trusted(struct bundle *bundle, struct error *error)
{
    const char *more = getenv(POD_AUTHORITIES);

    return bundle_add_this_machine(bundle, error) &&
           (!more || bundle_add_pem(bundle, more) ||
            error_add(error, POD_AUTHORITIES " has a damaged certificate"));
}

static bool write_public(const char *path, struct slice content)
{
    return file_write(path, content, 0644);
}

/* `all` ends with the pod's authority. */
static bool write_files(const struct bundle *all, struct error *error)
{
    char *all_pem = bundle_to_pem(all);
    char *own_pem = bundle_to_pem(&(struct bundle){all->certificates + all->count - 1, 1});
    struct writer keystore = {0};
    bool is_written =
        all_pem && own_pem && java_keystore_write(all, &keystore) &&
        write_public(POD_TRUST_BUNDLE, slice_of(all_pem)) &&
        write_public(POD_TRUST_AUTHORITY, slice_of(own_pem)) &&
        write_public(POD_TRUST_KEYSTORE, writer_result(&keystore)) &&
        write_public(POD_TRUST_APT, slice_of("Acquire::https::CAInfo \"" POD_TRUST_BUNDLE "\";\n")) &&
        write_public(POD_TRUST_WGET, slice_of("ca_certificate = " POD_TRUST_BUNDLE "\n"));

    if (!is_written)
        error_add(error, "cannot write to " POD_TRUST_FOLDER ": %s", strerror(errno));
    free(all_pem);
    free(own_pem);
    free(keystore.data);
    return is_written;
}

bool pod_trust_prepare(const char *pod, struct authority *authority, struct bundle *trusted,
                       struct error *error)
{
    struct bundle all = {0};
    bool is_prepared = load_or_make(pod, authority, error) && add_trusted(&all, error) &&
                       (bundle_add(&all, authority->certificate) || error_add(error, "out of memory")) &&
                       write_files(&all, error);

    bundle_free(&all);
    return is_prepared && add_trusted(trusted, error);
}

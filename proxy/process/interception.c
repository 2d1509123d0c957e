#include "proxy/process/interception.h"

#include "base/json.h"
#include "config/secret_file.h"
#include "program/message.h"
#include "proxy/inspection/origins.h"
#include "proxy/io/library_memory.h"
#include "proxy/process/pod_trust.h"
#include "system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#define FILE_CHECK_MS 500

/* Buffers of a few hundred KiB come and go with each read, and must not cost a system call each time. */
#define KEPT_HEAP (4 * MIB)

bool interception_load_secrets(struct policy *policy, const struct policy *before, struct error *error)
{
    for (size_t i = 0; i < policy->secrets.count; i++) {
        if (policy->secrets.items[i].command)
            return error_add(error,
                             "the secret %s has a command, and a sidecar runs none: have that write a file, "
                             "and name it in \"file:\"",
                             policy->secrets.items[i].name);
    }
    return secret_file_read_all(&policy->secrets, error) &&
           secrets_choose_placeholders(&policy->secrets, before ? &before->secrets : NULL, error);
}

/* Anyone may read it: a client in another container has another user. */
static bool write_certificate(const struct authority *authority, const char *path, struct error *error)
{
    struct bundle alone = {0};
    char *pem = bundle_add(&alone, authority->certificate) ? bundle_to_pem(&alone) : NULL;
    int fd = pem ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644) : -1;
    bool is_written = fd >= 0 && write(fd, pem, strlen(pem)) == (ssize_t)strlen(pem);

    if (!is_written)
        error_add(error, "cannot write the authority's certificate to \"%s\": %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(pem);
    bundle_free(&alone);
    return is_written;
}

static bool get_credentials(const struct options *options, struct authority *authority,
                            struct bundle *trusted, struct error *error)
{
    if (options->is_in_pod)
        return pod_trust_prepare(options->identity.sandbox, authority, trusted, error);
    if (options->has_channel)
        return authority_from_json(authority, json_object_get(options->tls_setup, "authority"), error) &&
               (bundle_add_pem(trusted, json_text(options->tls_setup, "trusted")) ||
                error_add(error, "the trusted certificates cannot be read"));
    return bundle_add_this_machine(trusted, error) &&
           authority_make(authority, options->identity.sandbox, error) &&
           (!options->ca_output || write_certificate(authority, options->ca_output, error));
}

bool interception_prepare(struct proxy *proxy, const struct policy *policy, const struct options *options,
                          struct error *error)
{
    struct authority authority = {0};
    struct bundle trusted = {0};

    bool is_needed = !proxy->tls && (policy_inspects(policy) || options->ca_output || options->tls_setup ||
                                     options->is_in_pod);

    /* A gateway's TLS starts OpenSSL too, and a reload could need this after that. */
    if (is_needed || (options->gateway && options->gateway->has_tls))
        library_memory_prepare();
    if (!is_needed)
        return true;
    process_hide_memory();
    tls_contexts_start_library();
    if (get_credentials(options, &authority, &trusted, error))
        proxy->tls = tls_contexts_new(&authority, &trusted, error);
    authority_free(&authority);
    bundle_free(&trusted);
    if (!proxy->tls)
        return false;

    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP / 4);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
    library_memory_count_in(&proxy->pool);
    return true;
}

void interception_announce(const struct policy *policy, const struct options *options)
{
    if (options->ca_output)
        message("for the hosts whose TLS is opened, clients must trust %s", options->ca_output);
    else if (policy_inspects(policy) && !options->is_in_pod)
        message("warning: the policy opens TLS, and no client can trust this sidecar: add --ca-output FILE");
    for (size_t i = 0; i < policy->secrets.count; i++) {
        if (!policy->secrets.items[i].has_fixed_placeholder)
            message("clients need the placeholder: export %s=%s", policy->secrets.items[i].name,
                    policy->secrets.items[i].placeholder);
    }
}

static void on_file_check(uv_timer_t *timer)
{
    struct proxy *proxy = timer->data;
    struct secrets *secrets = &proxy->policy->secrets;
    bool has_files = false;

    for (size_t i = 0; i < secrets->count; i++) {
        has_files |= secrets->items[i].file != NULL;
        if (secret_file_refresh(&secrets->items[i]))
            origins_retire_all(proxy); /* nghttp2's buffers may still hold the old value */
    }
    if (!has_files)
        uv_timer_stop(timer);
}

void interception_watch_files(uv_timer_t *timer)
{
    uv_timer_start(timer, on_file_check, FILE_CHECK_MS, FILE_CHECK_MS);
}

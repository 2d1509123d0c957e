#include "cli/commands.h"
#include "config/source_file.h"
#include "kubernetes/manifest_reader.h"
#include "kubernetes/manifest_writer.h"
#include "kubernetes/manifests.h"
#include "kubernetes/pod_policy.h"
#include "program/flags.h"
#include "program/message.h"

#include <errno.h>
#include <string.h>

#define CONFIG_MAP_MAX (1000 * KIB)

static const char help[] =
    "[--config FILE] [--proxy-image IMAGE] [--cni] FILE|-\n"
    "\n"
    "Reads Kubernetes manifests, and prints them with every pod behind Postern's firewall and sidecar. It\n"
    "takes pods and anything with a pod template, and passes the rest through. It needs no cluster. Pods\n"
    "from it ask nobody about unlisted names: for that, install the chart and label the namespace.\n"
    "\n"
    "  --config FILE        add a ConfigMap with this policy for each workload\n"
    "  --proxy-image IMAGE  the sidecar's image, from `postern image` (default: the policy's proxy_image,\n"
    "                       or postern-sidecar)\n"
    "  --cni                leave the firewall to the chart's CNI plugin, so that no container needs a\n"
    "                       capability\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern inject --config postern.yaml job.yaml | kubectl apply -f -\n"
    "\n"
    "Exit status: 0 done, 1 a pod is refused, 2 a mistake in the arguments, the policy or the manifests.\n";

static bool read_file(const char *path, size_t most, struct slice *text, struct error *error)
{
    size_t length = 0;
    char *bytes = source_file_read_argument(path, &length);

    if (!bytes)
        return error_add(error, "cannot read %s: %s", path, strerror(errno));
    *text = (struct slice){arena_copy((struct slice){bytes, length}), length};
    free(bytes);
    return length <= most || error_add(error, "%s has more than %zu KiB", path, most / KIB);
}

static const char *read_policy(const char *path, struct injection_settings *settings, struct error *error)
{
    struct slice text = slice_of("");
    struct policy policy;

    if (!read_file(path, CONFIG_MAP_MAX, &text, error))
        return NULL;
    json_t *as_text = strlen(text.data) == text.length ? json_string(text.data) : NULL;

    json_decref(as_text);
    if (!as_text) {
        error_add(error, "%s must be in UTF-8, which is all that a ConfigMap holds", path);
        return NULL;
    }
    if (!pod_policy_load(path, text.data, &policy, error))
        return NULL;
    if (!settings->image && policy.proxy_image[0])
        settings->image = arena_string(policy.proxy_image);
    keys_free_policy(&policy);
    return slice_without_bom(text).data;
}

static int inject(const char *path, const struct injection_settings *settings, const char *policy,
                  struct error *error)
{
    struct slice text = {0};
    json_t *documents =
        read_file(path, MANIFESTS_SIZE_MAX, &text, error)
            ? manifest_reader_parse(strcmp(path, "-") == 0 ? "standard input" : path, text, error)
            : NULL;

    if (!documents)
        return EXIT_USAGE;
    if (manifests_inject(documents, settings, policy, error) == 0)
        message("warning: there is no pod and no pod template, so nothing was injected");
    if (!error_is_set(error) && !manifest_writer_print(documents, stdout))
        error_add(error, "cannot write the manifests: %s", strerror(errno));
    json_decref(documents);
    return error_is_set(error) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_inject(int argc, char **argv, struct error *error)
{
    struct injection_settings settings = {0};
    struct string_list operands = {0};
    const char *config = NULL;
    const struct flag flags[] = {{"config", .value = &config},
                                 {"proxy-image", .value = &settings.image},
                                 {"cni", .is_set = &settings.has_cni_plugin},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &operands);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (operands.count != 1)
        error_add(error, "give one file of manifests, or - for standard input");
    else if (settings.image && !policy_is_image_name(slice_of(settings.image)))
        error_add(error, "--proxy-image cannot be \"%s\": write it like name:tag", settings.image);
    const char *policy = config && !error_is_set(error) ? read_policy(config, &settings, error) : NULL;

    if (error_is_set(error))
        return EXIT_USAGE;
    settings.image = settings.image ? settings.image : "postern-sidecar";
    return inject(operands.items[0], &settings, policy, error);
}

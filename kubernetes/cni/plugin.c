#include "kubernetes/cni/plugin.h"

#include "base/json.h"
#include "init/pod_firewall.h"
#include "system/pod.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#define FIRST_OWN_ERROR 100

static int answer(json_t *result, int status)
{
    bool is_written = json_dumpf(result, stdout, JSON_COMPACT) == 0;

    json_decref(result);
    return is_written ? status : EXIT_FAILURE;
}

/* The node's own network must never get these rules. */
static bool enter_pod(void)
{
    const char *path = getenv("CNI_NETNS");
    int network = open(path ? path : "", O_RDONLY | O_CLOEXEC);
    struct stat theirs;
    struct stat ours;

    if (fstat(network, &theirs) != 0 || stat("/proc/self/ns/net", &ours) != 0)
        return false;
    errno = EINVAL;
    return theirs.st_ino != ours.st_ino && setns(network, CLONE_NEWNET) == 0;
}

static int add(const json_t *configuration)
{
    const json_t *annotations =
        json_object_get(json_object_get(configuration, "runtimeConfig"), PLUGIN_CAPABILITY);
    const char *rules = json_text(annotations, POD_FIREWALL_ANNOTATION);
    const char *version = json_text(configuration, "cniVersion");
    json_t *previous = json_object_get(configuration, "prevResult");

    if (!rules[0] || (enter_pod() && pod_firewall_install(rules)))
        return answer(previous ? json_incref(previous) : json_pack("{ss}", "cniVersion", version),
                      EXIT_SUCCESS);
    const char *cause =
        errno == EDOM ? "the annotation " POD_FIREWALL_ANNOTATION " is malformed" : strerror(errno);

    return answer(json_pack("{ss si so}", "cniVersion", version, "code", FIRST_OWN_ERROR, "msg",
                            json_sprintf("Postern cannot set up the pod's firewall: %s", cause)),
                  EXIT_FAILURE);
}

/* The rules go with the pod's namespace, so there is nothing to delete. */
int plugin_run(const char *command)
{
    json_t *configuration = json_loadf(stdin, 0, NULL);
    int status = EXIT_SUCCESS;

    if (strcmp(command, "VERSION") == 0)
        status = answer(json_pack("{ss s[sssss]}", "cniVersion", "1.1.0", "supportedVersions", "0.3.0",
                                  "0.3.1", "0.4.0", "1.0.0", "1.1.0"),
                        EXIT_SUCCESS);
    else if (strcmp(command, "ADD") == 0)
        status = configuration ? add(configuration) : EXIT_FAILURE;
    json_decref(configuration);
    return status;
}

#include "sandbox/environment.h"

#include "init/protocol.h"
#include "system/path.h"
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

const char *environment_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value ? value : otherwise;
}

const char *environment_time_zone(void)
{
    char link[PATH_MAX] = "";
    const char *name = environment_or("TZ", "");

    if (name[0] && !strstr(name, "/etc/localtime"))
        return name;
    name = readlink("/etc/localtime", link, sizeof link - 1) > 0 ? strstr(link, "zoneinfo/") : NULL;
    return name && !strstr(name, "UTC") ? arena_string(name + strlen("zoneinfo/")) : NULL;
}

struct string_list environment_inherited(void)
{
    static const char *const patterns[] = {"TERM=*",        "COLORTERM=*",    "COLORFGBG=*",
                                           "NO_COLOR=*",    "TERM_PROGRAM=*", "TERM_PROGRAM_VERSION=*",
                                           "VTE_VERSION=*", "LANG=*",         "LANGUAGE=*",
                                           "LC_ALL=*",      "LC_CTYPE=*",     "LC_COLLATE=*",
                                           "LC_MESSAGES=*", "LC_MONETARY=*",  "LC_NUMERIC=*",
                                           "LC_TIME=*",     "LC_PAPER=*",     "LC_MEASUREMENT=*"};
    struct string_list variables = {0};

    for (char **variable = environ; *variable; variable++) {
        for (size_t i = 0; i < COUNT_OF(patterns); i++) {
            if (fnmatch(patterns[i], *variable, 0) == 0)
                STRING_LIST_ADD(&variables, *variable);
        }
    }
    return variables;
}

struct string_list environment_for_proxy(const struct spec *spec, const char *address)
{
    static const char *const take_the_url[] = {
        "HTTP_PROXY", "HTTPS_PROXY",     "ALL_PROXY",        "http_proxy", "https_proxy",
        "all_proxy",  "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "grpc_proxy",
    };
    static const char local[] = "localhost,127.0.0.1,::1"; /* brackets would crash httpx */
    struct string_list variables = {0};

    for (size_t i = 0; i < COUNT_OF(take_the_url); i++)
        STRING_LIST_ADD(&variables, arena_format("%s=http://%s:%d", take_the_url[i], address, SIDECAR_PORT));
    STRING_LIST_ADD(
        &variables, arena_format("NO_PROXY=%s", local), arena_format("no_proxy=%s", local),
        "NODE_USE_ENV_PROXY=1",
        arena_format("JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=%s -Dhttp.proxyPort=%d -Dhttps.proxyHost=%s "
                     "-Dhttps.proxyPort=%d -Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]%s",
                     address, SIDECAR_PORT, address, SIDECAR_PORT,
                     spec->has_trust_folder ? " -Djavax.net.ssl.trustStore=" TRUST_FOLDER "/" TRUST_KEYSTORE
                                            : ""));
    /* For the Chromium of the all-in-one sandbox image. */
    STRING_LIST_ADD(&variables, arena_format("PROXY_SERVER=%s:%d", address, SIDECAR_PORT),
                    arena_format("PROXY_EXCLUDE=%s", local));
    return variables;
}

struct string_list environment_of_spec(const struct spec *spec)
{
    const struct secrets *secrets = &spec->policy.secrets;
    struct string_list variables = {0};

    string_list_add_all(&variables, spec->implied_variables.items);
    string_list_add_all(&variables, spec->settings.environment.items);
    for (size_t i = 0; i < secrets->count; i++)
        STRING_LIST_ADD(&variables,
                        arena_format("%s=%s", secrets->items[i].name, secrets->items[i].placeholder));
    return string_list_last_values(variables);
}

/* /tmp is known to vanish. */
static const char *vanishing_folders(const struct spec *spec)
{
    struct string_list candidates = {0};
    struct string_list folders = {0};

    STRING_LIST_ADD(&candidates, spec->home, arena_format("%s/.local/bin", spec->home));
    for (const char *folder = spec->working_folder; folder[1];) {
        folder = path_parent(folder);
        string_list_add_once(&candidates, folder);
    }
    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (spec->mounts.items[i].git_folder)
            string_list_add_once(&candidates, path_parent(spec->mounts.items[i].target));
    }
    for (size_t i = 0; i < candidates.count; i++) {
        const char *folder = candidates.items[i];

        if (!mounts_showing_at(&spec->mounts, folder) && strcmp(folder, "/tmp") != 0 &&
            strcmp(folder, "/var/tmp") != 0)
            STRING_LIST_ADD(&folders, folder);
    }
    return string_list_join(folders, "\n");
}

struct string_list environment_for_init(const struct spec *spec)
{
    const struct settings *settings = &spec->settings;
    struct string_list variables = {0};

    STRING_LIST_ADD(&variables,
                    arena_format(INIT_CONFIG_DEBUGGERS "=%d", settings->permits[PERMIT_DEBUGGERS]),
                    arena_format(INIT_CONFIG_BROWSERS "=%d", settings->permits[PERMIT_BROWSERS]),
                    arena_format(INIT_CONFIG_VANISHING_FOLDERS "=%s", vanishing_folders(spec)));
    return variables;
}

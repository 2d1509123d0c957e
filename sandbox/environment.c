#include "sandbox/environment.h"

#include "init/protocol.h"

const char *environment_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value ? value : otherwise;
}

static void inherit(struct string_list *variables, const char *name)
{
    const char *value = getenv(name);

    if (value)
        STRING_LIST_ADD(variables, arena_format("%s=%s", name, value));
}

struct string_list environment_inherited(void)
{
    struct string_list variables = {0};

    inherit(&variables, "TERM");
    inherit(&variables, "LANG");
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
                     spec->opens_tls ? " -Djavax.net.ssl.trustStore=" TRUST_FOLDER "/" TRUST_KEYSTORE : ""));
    /* For the Chromium of the all-in-one sandbox image. */
    STRING_LIST_ADD(&variables, arena_format("PROXY_SERVER=%s:%d", address, SIDECAR_PORT),
                    arena_format("PROXY_EXCLUDE=%s", local));
    return variables;
}

struct string_list environment_of_spec(const struct spec *spec)
{
    const struct secrets *secrets = &spec->policy.secrets;
    struct string_list variables = {0};

    string_list_add_all(&variables, spec->trust_variables.items);
    string_list_add_all(&variables, spec->settings.environment.items);
    for (size_t i = 0; i < secrets->count; i++)
        STRING_LIST_ADD(&variables,
                        arena_format("%s=%s", secrets->items[i].name, secrets->items[i].placeholder));
    return string_list_last_values(variables);
}

struct string_list environment_for_permits(const struct settings *settings)
{
    struct string_list variables = {0};

    STRING_LIST_ADD(&variables,
                    arena_format(INIT_CONFIG_DEBUGGERS "=%d", settings->permits[PERMIT_DEBUGGERS]),
                    arena_format(INIT_CONFIG_BROWSERS "=%d", settings->permits[PERMIT_BROWSERS]));
    return variables;
}

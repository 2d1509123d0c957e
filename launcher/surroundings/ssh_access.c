#include "launcher/surroundings/ssh_access.h"

#include "base/notice.h"
#include "init/protocol.h"
#include "launcher/host_programs.h"
#include "sandbox/environment.h"
#include "sandbox/ssh/agent_filter.h"
#include "system/path.h"

#include <unistd.h>

#define CLIENT_CONFIG "/etc/ssh/ssh_config"

struct access_plan {
    struct spec *spec;
    const char *ssh;
    const char *keygen;
    struct string_list config;
    struct string_list known_hosts;
};

/* [USER@]HOST[:PORT][=CIDR], and then what `ssh -G` says of it. */
struct destination {
    const char *given;
    const char *alias;
    const char *ranges; /* with the "=", or empty */
    struct slice settings;
};

static const char *setting_of(const struct destination *destination, const char *key)
{
    for (struct slice rest = destination->settings; rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\n');

        if (slice_equals(slice_cut(&line, ' '), key))
            return arena_copy(line);
    }
    return "";
}

static const char *expand(const char *path)
{
    if (path[0] == '$')
        return environment_or(path + 1, "");
    return path[0] == '~' ? arena_format("%s%s", environment_or("HOME", ""), path + 1) : path;
}

static bool is_plain_word(const char *text)
{
    return text[0] && text[0] != '-' && strspn(text, ASCII_ALPHANUMERICS "._-@") == strlen(text);
}

static bool resolve(const struct access_plan *plan, struct destination *destination, struct error *error)
{
    struct slice ranges = slice_of(destination->given);
    struct slice port = slice_cut(&ranges, '=');
    const char *name = arena_copy(slice_cut(&port, ':'));
    struct string_list argv = {0};
    uint64_t number = 1;

    if (!is_plain_word(name) || (port.length > 0 && !slice_to_number(port, UINT16_MAX, &number)) ||
        number == 0)
        return error_add(error, "--ssh cannot be \"%s\": write HOST or HOST:PORT, like github.com",
                         destination->given);
    STRING_LIST_ADD(&argv, plan->ssh, "-G");
    if (port.length > 0)
        STRING_LIST_ADD(&argv, "-p", arena_copy(port));
    STRING_LIST_ADD(&argv, "--", name);

    struct child_result result = host_programs_run(argv, plan->spec->workspace);
    destination->alias = slice_tail(slice_of(name), '@').data;
    destination->ranges = ranges.length > 0 ? ranges.data - 1 : "";
    destination->settings = slice_of(result.output);
    if (result.status != 0)
        return error_add(error, "ssh cannot say how it would reach %s: %s", name, result.errors);
    if (setting_of(destination, "proxyjump")[0] || setting_of(destination, "proxycommand")[0])
        notice("warning: your ssh reaches %s by way of another host or program, and the sandbox goes there "
               "directly",
               name);
    return true;
}

/* Each line of ssh-keygen's is perhaps a marker, and then the hosts, the key's type and the key. */
static void find_keys(const struct access_plan *plan, const char *name, const char *file,
                      struct string_list *keys, struct string_list *revoked)
{
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, plan->keygen, "-F", name, "-f", file);
    if (access(file, R_OK) != 0 || host_programs_distrust(file, plan->spec->workspace))
        return;
    for (struct slice rest = slice_of(host_programs_run(argv, plan->spec->workspace).output);
         rest.length > 0;) {
        char *line = arena_copy(slice_cut(&rest, '\n'));
        const char *first = strtok_r(line, " \t\r", &line);
        bool is_revoked = first && strcmp(first, "@revoked") == 0;

        if (!first || first[0] == '#' || (first[0] == '@' && !(is_revoked && strtok_r(NULL, " \t", &line))))
            continue;

        const char *type = strtok_r(NULL, " \t", &line);
        const char *key = strtok_r(NULL, " \t\r", &line);
        if (key)
            string_list_add_once(is_revoked ? revoked : keys, arena_format("%s %s", type, key));
    }
}

static bool add_host_keys(struct access_plan *plan, const struct destination *destination, const char *label,
                          struct error *error)
{
    const char *port = setting_of(destination, "port");
    const char *name = setting_of(destination, "hostkeyalias");
    struct slice files = slice_of(arena_format("%s %s", setting_of(destination, "userknownhostsfile"),
                                               setting_of(destination, "globalknownhostsfile")));
    struct string_list keys = {0};
    struct string_list revoked = {0};
    size_t before = plan->known_hosts.count;

    if (!name[0])
        name = strcmp(port, "22") == 0 ? setting_of(destination, "hostname")
                                       : arena_format("[%s]:%s", setting_of(destination, "hostname"), port);
    while (files.length > 0)
        find_keys(plan, name, expand(arena_copy(slice_cut(&files, ' '))), &keys, &revoked);
    for (size_t i = 0; i < keys.count; i++) {
        if (!string_list_has(revoked, keys.items[i])) {
            STRING_LIST_ADD(&plan->known_hosts, arena_format("%s %s\n", label, keys.items[i]));
            STRING_LIST_ADD(&plan->spec->ssh_host_keys, strchr(keys.items[i], ' ') + 1);
        }
    }
    return plan->known_hosts.count > before ||
           error_add(
               error,
               "your known_hosts has no key of %s: connect to it once with ssh on this machine, and check "
               "its fingerprint. A certificate authority's key is not enough",
               name);
}

static void choose_agent(struct spec *spec, const struct destination *destination)
{
    const char *named = setting_of(destination, "identityagent");

    if (!spec->ssh_agent || !spec->ssh_agent[0])
        spec->ssh_agent = expand(named[0] && strcmp(named, "SSH_AUTH_SOCK") != 0 ? named : "$SSH_AUTH_SOCK");
}

static bool add_destination(struct access_plan *plan, const char *given, struct error *error)
{
    struct destination destination = {given};

    if (!resolve(plan, &destination, error))
        return false;

    const char *host = setting_of(&destination, "hostname");
    const char *port = setting_of(&destination, "port");
    const char *user = setting_of(&destination, "user");
    const char *label = arena_format("%s_%s", host, port);
    STRING_LIST_ADD(&plan->spec->ssh_services, arena_format("tcp://%s:%s%s", host, port, destination.ranges));
    STRING_LIST_ADD(&plan->config, arena_format("Host %s %s\n  HostName %s\n  Port %s\n  HostKeyAlias %s\n",
                                                destination.alias, host, host, port, label));
    if (is_plain_word(user))
        STRING_LIST_ADD(&plan->config, arena_format("  User %s\n", user));
    STRING_LIST_ADD(&plan->config, "  ProxyCommand " INIT_ALIAS " connect %h %p\n"
                                   "  IdentityAgent " SUPPLIED_FOLDER "/" AGENT_FILTER_SOCKET "\n"
                                   "  GlobalKnownHostsFile " SUPPLIED_FOLDER "/known_hosts\n"
                                   "  HostKeyAlgorithms -*-cert-v01@openssh.com\n"
                                   "  StrictHostKeyChecking yes\n  UpdateHostKeys no\n");
    choose_agent(plan->spec, &destination);
    return add_host_keys(plan, &destination, label, error);
}

bool ssh_access_plan(struct spec *spec, struct error *error)
{
    if (spec->settings.ssh_hosts.count == 0)
        return true;

    struct access_plan plan = {spec, host_programs_find("ssh", spec->workspace),
                               host_programs_find("ssh-keygen", spec->workspace)};
    if (!plan.ssh || !plan.keygen)
        return error_add(error, "--ssh needs OpenSSH's ssh and ssh-keygen on this machine");
    if (!spec->supplied.folder)
        return error_add(error, "--ssh needs files in the state folder, which the engine cannot mount");
    for (size_t i = 0; i < spec->settings.ssh_hosts.count; i++) {
        if (!add_destination(&plan, spec->settings.ssh_hosts.items[i], error))
            return false;
    }
    if (spec->ssh_agent[0] != '/' || access(spec->ssh_agent, F_OK) != 0) {
        notice("warning: no ssh agent runs, so the sandbox cannot log in with your key: start ssh-agent, and "
               "run ssh-add");
        spec->ssh_agent = NULL;
    }
    supplied_add(&spec->supplied, "known_hosts", slice_of(string_list_join(plan.known_hosts, "")));

    const char *config =
        supplied_add(&spec->supplied, "ssh_config", slice_of(string_list_join(plan.config, "")));
    const char *place = spec->image ? CLIENT_CONFIG : path_real(CLIENT_CONFIG);
    if (place)
        mounts_append(&spec->mounts, (struct mount){config, place, MOUNT_READ_ONLY, .is_implied = true});
    else
        STRING_LIST_ADD(&spec->implied_variables, "GIT_SSH_COMMAND=ssh -F " SUPPLIED_FOLDER "/ssh_config");
    return spec_allow_ssh(spec, &spec->policy, error);
}

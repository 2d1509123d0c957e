#include "config/keys.h"

#include "config/address_types.h"
#include "config/network_types.h"
#include "config/request_type.h"
#include "config/sandbox_types.h"
#include "config/scalar_types.h"
#include "config/secret_type.h"
#include "config/upstream_proxy_type.h"

#define POLICY_FILE_VERSION 1
#define KERNEL_PIDS_MAX 4194304

/* clang-format off */
#define POLICY(value_type, field) \
    .group = GROUP_POLICY, .type = &(value_type), .offset = offsetof(struct policy, field)
#define SETTING(its_group, value_type, field) \
    .group = (its_group), .type = &(value_type), .offset = offsetof(struct settings, field)

/* Stored digests depend on the order of the keys of GROUP_POLICY. A new one can go anywhere among them. */
const struct key keys[] = {
    {NULL, "network", GROUP_POLICY, &type_block,
     .help = "what the sandbox may reach", .follows_network = true},
    {"network", "mode", POLICY(type_word, mode), .words = policy_mode_words,
     .help = "allowlist (the default), isolated (no network), or open (Docker only: no sidecar)",
     .flag = "mode", .flag_argument = "MODE", .flag_is_single = true, .is_in_every_digest = true},
    {"network", "allow_domains", POLICY(type_rules, allow),
     .help = "the names that are allowed: exact ones, or \"*.name\" for all below a name",
     .flag = "allow", .flag_argument = "NAME", .flag_help = "also allow NAME, or '*.NAME' for the names below it",
     .is_in_every_digest = true, .digest_name = "allow"},
    {"network", "deny_domains", POLICY(type_rules, deny), .needs_value = true,
     .help = "the names that are refused, whatever a rule or a grant allows",
     .is_in_every_digest = true, .digest_name = "deny"},
    {"network", "approval", POLICY(type_word, approval), .words = policy_approval_words,
     .help = "prompt asks a person about a name that is not allowed; deny refuses it at once",
     .flag = "non-interactive", .flag_sets = "deny", .flag_help = "never ask a person about a name that is not allowed",
     .is_in_every_digest = true},
    {"network", "temporary_grant_ttl", POLICY(type_number, temporary_grant_ttl),
     .initial = 300, .minimum = POLICY_GRANT_TTL_MIN, .maximum = POLICY_GRANT_TTL_MAX,
     .help = "how many seconds a temporary grant lasts", .is_in_every_digest = true},
    {"network", "approval_wait", POLICY(type_number, approval_wait), .maximum = 3600,
     .help = "hold a connection this many seconds for a person's decision",
     .flag = "wait", .flag_argument = "SECONDS", .flag_is_single = true, .is_in_every_digest = true},
    {"network", "ech", POLICY(type_word, ech), .words = policy_ech_words,
     .help = "for Encrypted Client Hello: outer checks the visible name; deny refuses it, and so refuses Chromium",
     .is_in_every_digest = true},
    {"network", "synthetic_dns", POLICY(type_boolean, synthetic_dns),
     .help = "accept DNS answers in 198.18.0.0/15, which fake-IP resolvers give", .is_in_every_digest = true},
    {"network", "proxy_image", POLICY(type_image, proxy_image),
     .help = "the sidecar's image on Docker; by default Postern makes one", .is_in_every_digest = true},

    {"network", "limits", GROUP_POLICY, &type_block, .help = "the sidecar's limits"},
    {"limits", "connections", POLICY(type_number, limits.connections),
     .initial = 8192, .minimum = 1, .maximum = 1000000,
     .help = "the most connections that are open at once", .is_in_every_digest = true},
    {"limits", "memory_mib", POLICY(type_number, limits.memory_mib),
     .initial = 64, .minimum = 1, .maximum = 65536,
     .help = "the memory for all buffers and pipes together, in MiB", .is_in_every_digest = true},
    {"limits", "head_timeout", POLICY(type_number, limits.head_timeout),
     .initial = 30, .minimum = 1, .maximum = 3600,
     .help = "the seconds in which a request's head or a ClientHello must arrive", .is_in_every_digest = true},
    {"limits", "connect_timeout", POLICY(type_number, limits.connect_timeout),
     .initial = 15, .minimum = 1, .maximum = 3600,
     .help = "the seconds in which a name must resolve and its host answer", .is_in_every_digest = true},
    {"limits", "idle_timeout", POLICY(type_number, limits.idle_timeout),
     .initial = 3600, .minimum = 1, .maximum = 604800,
     .help = "close a connection after this many seconds without traffic", .is_in_every_digest = true},

    {"network", "enforce", POLICY(type_boolean, enforces), .initial = true,
     .help = "false lets every public name through, and marks the records of the unlisted ones",
     .flag = "learn", .flag_sets = "false",
     .flag_help = "let every public name through, and mark the unlisted ones would_deny in the log"},
    {"network", "services", POLICY(type_services, services),
     .help = "hosts that are allowed on another port, or at private addresses",
     .flag = "service", .flag_argument = "H:PORT=CIDR", .flag_help = "also allow host H on PORT, at these private addresses",
     .digest_name = "service"},
    {"network", "upstream_proxy", POLICY(type_upstream_proxy, upstream_proxy), .needs_value = true,
     .help = "a company's proxy that all public hosts are reached through: its URL, or a block"},
    {"network", "upload_limit", POLICY(type_size, upload_limit), .needs_value = true,
     .help = "the most bytes that may be sent under one rule or grant"},
    {"network", "requests", POLICY(type_requests, requests), .needs_value = true,
     .help = "hosts whose TLS is opened, with the methods and paths that are allowed there",
     .flag = "read-only", .flag_argument = "HOST", .flag_help = "also allow HOST, but only to read: GET, HEAD, OPTIONS and git's fetch"},
    {"network", "secrets", POLICY(type_secrets, secrets), .needs_value = true,
     .help = "credentials that the sidecar adds to requests, and that the sandbox never sees",
     .flag = "secret", .flag_argument = "NAME@HOST,...",
     .flag_help = "send your variable NAME to these hosts; the sandbox gets a placeholder"},
    {"network", "audit_paths", POLICY(type_boolean, audits_paths),
     .help = "also log the path of each request to a host whose TLS is opened",
     .flag = "audit-paths", .flag_sets = "true"},

    {"network", "transparent", POLICY(type_boolean, inside.is_transparent), .initial = true,
     .help = "false lets only the clients that use the proxy variables reach anything"},
    {"network", "synthetic_range", POLICY(type_synthetic_range, inside.range),
     .help = "the addresses that names get inside the sandbox (default: 198.18.0.0/15)"},
    {"network", "host_ports", POLICY(type_host_ports, inside.host_ports),
     .help = "ports of the host's loopback that appear on the sandbox's, as PORT or INSIDE:PORT",
     .flag = "host-port", .flag_argument = "[INSIDE:]PORT",
     .flag_help = "make the host's localhost:PORT appear on the sandbox's localhost"},
    {"network", "deny_addresses", POLICY(type_ranges, denied_addresses), .needs_value = true,
     .help = "more addresses or ranges that are refused, whatever name or service leads to them"},
    {NULL, "version", GROUP_POLICY, &type_version, .minimum = 1, .maximum = POLICY_FILE_VERSION,
     .help = "the version of this file's format", .follows_network = true},

    {NULL, "run", GROUP_PRESETS, &type_block, .help = "more options of `postern run`, under their flags' names"},
    {"run", "presets", SETTING(GROUP_PRESETS, type_texts, presets),
     .help = "also allow what these tools need: python,node,... (see `postern init --help`)",
     .flag = "preset", .flag_argument = "LIST", .counts_once_resolved = true},

    {"run", "gateway", SETTING(GROUP_NETWORK, type_text, gateway_url),
     .help = "use this gateway, and not your own",
     .flag = "gateway", .flag_argument = "URL", .flag_is_single = true},
    {"run", "token_file", SETTING(GROUP_NETWORK, type_path, token_path),
     .help = "the file that holds your token for that gateway",
     .flag = "token-file", .flag_argument = "FILE", .flag_is_single = true, .counts_once_resolved = true},
    {"run", "publish", SETTING(GROUP_NETWORK, type_ports, ports),
     .help = "reach the sandbox's PORT from host port HOST, with a token",
     .flag = "publish", .flag_argument = "[HOST:]PORT", .counts_once_resolved = true},
    {"run", "publish_address", SETTING(GROUP_NETWORK, type_text, publish_address),
     .help = "publish ports at this address of the host (default: 127.0.0.1)",
     .flag = "publish-address", .flag_argument = "IP", .flag_is_single = true, .counts_once_resolved = true},
    {"run", "metrics", SETTING(GROUP_NETWORK, type_text, metrics_address),
     .help = "serve the sidecar's /metrics and /healthz at this address of the host",
     .flag = "metrics", .flag_argument = "ADDR", .flag_is_single = true, .counts_once_resolved = true},
    {"run", "ssh", SETTING(GROUP_NETWORK, type_texts, ssh_hosts),
     .help = "also allow ssh to this host, with your ssh agent, for that host alone",
     .flag = "ssh", .flag_argument = "HOST[:PORT]"},
    {"run", "quiet", SETTING(GROUP_NETWORK, type_texts, quiet_rules),
     .help = "deny rules, for names or requests, whose refusals are only logged, and left out of the summary"},

    {NULL, "image", SETTING(GROUP_FILES, type_image, image), .follows_network = true,
     .help = "use Docker and this image; without it, bubblewrap and this machine's programs",
     .flag = "image", .flag_argument = "IMAGE", .flag_is_single = true, .counts_once_resolved = true},
    {"run", "tools", SETTING(GROUP_FILES, type_boolean, has_tools),
     .help = "(local) mount the tools on your PATH read-only: pyenv, nvm, cargo, ~/.local",
     .flag = "tools", .flag_sets = "true"},
    {NULL, "workspace", SETTING(GROUP_FILES, type_path, workspace), .needs_value = true,
     .help = "the folder to work in, which the sandbox can write",
     .flag = "workspace", .flag_argument = "DIR", .flag_is_single = true, .counts_once_resolved = true},
    {"run", "workspace_only", SETTING(GROUP_FILES, type_boolean, is_workspace_only),
     .help = "show nothing of a git checkout that lies outside the workspace",
     .flag = "workspace-only", .flag_sets = "true"},
    {"run", "workdir", SETTING(GROUP_FILES, type_text, workdir),
     .help = "start commands in this folder of the sandbox, and not in the workspace",
     .flag = "workdir", .flag_argument = "DIR", .flag_is_single = true},
    {"run", "hide", SETTING(GROUP_FILES, type_texts, hidden), .needs_value = true,
     .help = "make this file or folder in the workspace look empty; '**/*.pem' is a pattern",
     .flag = "hide", .flag_argument = "PATH"},
    {NULL, "layout", SETTING(GROUP_FILES, type_word, layout),
     .words = (const char *const[]){"plain", "deerflow", NULL},
     .help = "deerflow mounts the workspace's uploads, workspace and outputs under /mnt/user-data",
     .flag = "layout", .flag_argument = "LAYOUT"},
    {NULL, "mounts", SETTING(GROUP_FILES, type_mounts, mounts),
     .help = "more folders for the sandbox: of the host, or empty ones in memory",
     .flag = "mount", .flag_argument = "SRC:DST[:ro]", .flag_help = "also mount SRC at DST, or at its own place",
     .counts_once_resolved = true},
    {NULL, NULL, SETTING(GROUP_FILES, type_tmpfs, mounts),
     .help = "also mount an empty folder in memory",
     .flag = "tmpfs", .flag_argument = "DST:SIZE", .counts_once_resolved = true},
    {"run", "home", SETTING(GROUP_FILES, type_text, home),
     .help = "keep the sandbox's home folder between runs, under this name",
     .flag = "home", .flag_argument = "NAME", .flag_is_single = true},
    {NULL, "environment", SETTING(GROUP_FILES, type_environment, environment),
     .help = "the sandbox's environment variables",
     .flag = "env", .flag_argument = "NAME[=VALUE]", .flag_help = "set a variable, or pass on yours"},
    {"run", "user", SETTING(GROUP_FILES, type_user, user),
     .help = "(Docker) run as this user, and not as you",
     .flag = "user", .flag_argument = "root|UID[:GID]", .flag_is_single = true},
    {"run", "runtime", SETTING(GROUP_FILES, type_text, runtime),
     .help = "(Docker) run the workload under this runtime of the engine's, such as runsc",
     .flag = "runtime", .flag_argument = "NAME", .flag_is_single = true},

    {NULL, "resources", GROUP_LIMITS, &type_block, .help = "limits on the whole sandbox"},
    {"resources", "memory", SETTING(GROUP_LIMITS, type_size, resources.memory), .minimum = 16 * MIB,
     .needs_value = true,
     .help = "the most memory that the sandbox may use, like 2GiB", .flag = "memory", .flag_argument = "SIZE"},
    {"resources", "cpus", SETTING(GROUP_LIMITS, type_cpus, resources.millicpus), .needs_value = true,
     .help = "the most CPUs that the sandbox may use, like 2 or 0.5", .flag = "cpus", .flag_argument = "N"},
    {"resources", "processes", SETTING(GROUP_LIMITS, type_number, resources.processes), .needs_value = true,
     .minimum = 16, .maximum = KERNEL_PIDS_MAX,
     .help = "the most processes and threads in the sandbox", .flag = "processes", .flag_argument = "N"},
    {"resources", "open_files", SETTING(GROUP_LIMITS, type_number, resources.open_files), .needs_value = true,
     .minimum = 16, .maximum = KERNEL_PIDS_MAX,
     .help = "the most open files for each process", .flag = "open-files", .flag_argument = "N"},
    {NULL, "permit", SETTING(GROUP_LIMITS, type_word_set, permits),
     .words = (const char *const[]){[PERMIT_DEBUGGERS] = "debuggers", [PERMIT_BROWSERS] = "browsers", NULL},
     .help = "permit debuggers (ptrace), or (local) browsers (user namespaces)",
     .flag = "permit", .flag_argument = "WHAT"},
    {NULL, "idle_timeout", SETTING(GROUP_LIMITS, type_seconds, idle_timeout),
     .needs_value = true, .may_be_null_in_deerflow = true,
     .help = "end the sandbox when nobody has used it for this long, like 90 or 15m",
     .flag = "idle-timeout", .flag_argument = "TIME"},
    {NULL, "commands", GROUP_LIMITS, &type_block, .help = "limits on each command"},
    {"commands", "block_if_contains", SETTING(GROUP_LIMITS, type_texts, blocked), .needs_value = true,
     .help = "refuse a command that contains one of these texts",
     .flag = "block", .flag_argument = "TEXT", .flag_help = "refuse a command that contains TEXT"},
    {"commands", "timeout", SETTING(GROUP_LIMITS, type_seconds, command_timeout), .needs_value = true,
     .help = "end each command, and all that it has started, after this long",
     .flag = "timeout", .flag_argument = "TIME"},
    {NULL, "freeze_after", SETTING(GROUP_LIMITS, type_number, freeze_after), .maximum = KERNEL_PIDS_MAX,
     .needs_value = true,
     .help = "freeze the sandbox at this many violations; 0 never does",
     .flag = "freeze-after", .flag_argument = "N"},

    {"run", "audit", SETTING(GROUP_LOG, type_path, audit_path),
     .help = "append the audit log to FILE (default: a file in the state folder)",
     .flag = "audit", .flag_argument = "FILE", .flag_is_single = true, .counts_once_resolved = true},
    {NULL, "audit_limit", SETTING(GROUP_LOG, type_size, audit_limit), .minimum = 64 * KIB,
     .needs_value = true,
     .help = "rotate the sandbox's audit log, and keep at most this much of it, like 100MiB",
     .flag = "audit-limit", .flag_argument = "SIZE"},
    {NULL, "audit_files", SETTING(GROUP_LOG, type_boolean, audits_files),
     .help = "also log what changes in the workspace", .flag = "audit-files", .flag_sets = "true"},
    {NULL, "audit_arguments", SETTING(GROUP_LOG, type_boolean, audits_arguments),
     .help = "also log each command's arguments, which may hold secrets",
     .flag = "audit-arguments", .flag_sets = "true"},
    {NULL, "audit_paths", POLICY(type_boolean_alias, audits_paths), .help = "the same as in the network block"},
    {"run", "labels", SETTING(GROUP_LOG, type_labels, labels), .help = "labels for `postern ls`",
     .flag = "label", .flag_argument = "NAME=VALUE", .flag_help = "give the sandbox a label, for `postern ls`"},

    {"run", "name", SETTING(GROUP_ONE_COMMAND, type_text, name),
     .help = "the sandbox's name (default: a random one)",
     .flag = "name", .flag_argument = "NAME", .flag_is_single = true, .counts_once_resolved = true},
    {"run", "command", SETTING(GROUP_ONE_COMMAND, type_command, command),
     .help = "the program and its arguments, if none is given after --", .counts_once_resolved = true},
};
/* clang-format on */

const size_t key_count = COUNT_OF(keys);
_Static_assert(COUNT_OF(keys) <= KEYS_MAX, "raise KEYS_MAX");

static bool is_same_name(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

bool keys_is_in_block(const struct key *key, const char *block)
{
    return key->name && is_same_name(key->block, block);
}

const struct key *keys_find(const char *block, const char *name)
{
    const struct key *key = keys;

    while (!keys_is_in_block(key, block) || !is_same_name(key->name, name))
        INVARIANT(++key < keys + key_count);
    return key;
}

const struct key *keys_find_flag(const char *flag)
{
    const struct key *key = keys;

    while (!is_same_name(key->flag, flag))
        INVARIANT(++key < keys + key_count);
    return key;
}

bool keys_is_given(const struct configuration *configuration, const char *block, const char *name)
{
    return configuration->is_given[keys_find(block, name) - keys];
}

void *keys_value(const struct key *key, const struct configuration *configuration)
{
    char *values =
        key->group == GROUP_POLICY ? (char *)configuration->policy : (char *)configuration->settings;

    return values ? values + key->offset : NULL;
}

void keys_init_policy(struct policy *policy)
{
    *policy = (struct policy){0};
    for (const struct key *key = keys; key < keys + key_count; key++) {
        if (key->group == GROUP_POLICY && key->type->width > 0)
            scalar_set(key, (char *)policy + key->offset, key->initial);
    }
}

void keys_free_policy(struct policy *policy)
{
    base_rules_free(&policy->base);
    for (const struct key *key = keys; key < keys + key_count; key++) {
        if (key->group == GROUP_POLICY && key->type->release)
            key->type->release((char *)policy + key->offset);
    }
}

struct text_counter {
    struct key_sink sink; /* first, so that its address is the counter's */
    size_t count;
};

static void count_text(struct key_sink *sink, const struct key *key, const char *suffix, const char *text)
{
    (void)key;
    (void)suffix;
    (void)text;
    ((struct text_counter *)sink)->count++;
}

bool keys_counts(const struct key *key, const void *value)
{
    struct text_counter counter = {.sink.take = count_text};

    if (!key->type->describe || key->counts_once_resolved)
        return false;
    if (key->is_in_every_digest)
        return true;
    if (key->type->width > 0)
        return scalar_get(key, value) != key->initial;
    key->type->describe(key, value, &counter.sink);
    return counter.count > 0 || counter.sink.has_failed;
}

void keys_describe(const struct policy *policy, const struct settings *settings, struct key_sink *sink)
{
    const struct configuration both = {unconst(policy), unconst(settings)};

    for (const struct key *key = keys; key < keys + key_count; key++) {
        const void *value = keys_value(key, &both);

        if (value && keys_counts(key, value))
            key->type->describe(key, value, sink);
    }
}

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/policy_text.h"
#include "config/import/import.h"
#include "config/schema.h"
#include "config/source_file.h"
#include "launcher/presets.h"
#include "net/socket_address.h"
#include "program/flags.h"
#include "program/message.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

#define DEFAULT_PATH "postern.yaml"

static const char help[] =
    "[--preset LIST | --from SOURCE] [FILE] | --schema\n"
    "\n"
    "Writes a policy file with comments. FILE is " DEFAULT_PATH " by default, and - is standard\n"
    "output. An existing file is never replaced.\n"
    "\n"
    "  --preset LIST  start with the names that these tools need:\n"
    "                   rust, go, java, ruby, github, huggingface\n"
    "                   python, with the index that your pip is set to\n"
    "                   node, apt, conda: the registries that your own client is set to\n"
    "                 With :read, as in github:read, a sandbox can only read there\n"
    "  --from SOURCE  convert a list of names, a Squid dstdomain list or its acl lines, the\n"
    "                 settings of sandbox-runtime, or an ACL of Smokescreen\n"
    "  --role NAME    with --from: the service of Smokescreen, or the client's acl in Squid,\n"
    "                 that stands for the sandbox\n"
    "  --schema       instead, print the policy file's JSON Schema, for an editor\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern init --preset python,node\n"
    "  postern init --from allowed-domains.txt\n"
    "  postern run --config " DEFAULT_PATH " -- npm install\n"
    "\n"
    "Exit status: 0 done, 1 the file could not be written, 2 a mistake in the arguments or SOURCE.\n";

static const char opening[] =
    "# Postern's policy. Use it with --config FILE, and check it with `postern check --config FILE`.\n"
    "version: 1\n"
    "network:\n"
    "  # Exact names, or \"*.name\" for every name below one. Only ports 443 and 80 are open.\n"
    "  allow_domains:\n";

static const char closing[] = "\n"
                              "  # These win over every rule and grant, and nobody is asked about them.\n"
                              "  deny_domains: []\n"
                              "\n"
                              "  # For any other name: prompt asks a person, and deny refuses it.\n"
                              "  approval: prompt\n"
                              "\n"
                              "  # The most that a sandbox may send under one rule, service or grant.\n"
                              "  # upload_limit: 50 MiB\n"
                              "\n"
                              "  # A company's proxy, through which public hosts are reached.\n"
                              "  # upstream_proxy: $HTTPS_PROXY\n";

/* As the --service flag, with its addresses unless they are public. NULL if a rule is all that it needs. */
static const char *propose_service(const char *mirror)
{
    struct addrinfo *answers = NULL;
    struct string_list ranges = {0};
    bool is_private = false;
    struct target target;
    struct url url;

    if (!target_split_url(slice_of(mirror), &url) || target_parse(url.authority, 0, &target).reason ||
        target.is_literal)
        return mirror;
    if (getaddrinfo(target.host.text, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &answers) != 0)
        answers = NULL;
    for (const struct addrinfo *answer = answers; answer && ranges.count < SERVICE_RANGES_MAX;
         answer = answer->ai_next) {
        struct address address;
        if (!socket_address_ip(answer->ai_addr, &address))
            continue;
        is_private |= address_check(&address, &(struct address_rules){.synthetic_dns = true},
                                    &(struct checked_address){0}) != ADDRESS_PUBLIC;
        STRING_LIST_ADD(&ranges, arena_format("%s", address_format(&address).text));
    }
    if (answers)
        freeaddrinfo(answers);
    if (is_private)
        return arena_format("%s=%s", mirror, string_list_join(ranges, ","));
    return service_usual_protocol(target.port) == PROTOCOL_OTHER ? mirror : NULL;
}

/* Commented out: only the operator makes an exception. */
static void write_proposals(FILE *file, struct presets presets)
{
    struct problems *problems = arena_alloc(sizeof *problems);
    bool has_heading = false;

    for (const struct preset *preset = presets.items; preset < presets.items + presets.count; preset++) {
        for (size_t i = 0; i < preset->mirrors.count; i++) {
            const char *flag = propose_service(preset->mirrors.items[i]);
            struct services services = {0};
            problems->count = 0;
            if (flag)
                service_add_text(&services, slice_of(flag), problems);
            if (problems->count > 0) {
                message("no sandbox can reach %s's mirror %s: %s", preset->name, preset->mirrors.items[i],
                        problems->kept[0].text);
            } else if (flag) {
                fputs(has_heading ? ""
                                  : "\n  # These mirrors are private, or on another port. Uncomment what you "
                                    "trust.\n  services:\n",
                      file);
                has_heading = true;
                policy_text_service(file, "    # ", &services.items[0], preset->name);
                message("%s's mirror %s needs a service: check the one that is proposed in the file, and "
                        "uncomment it",
                        preset->name, preset->mirrors.items[i]);
            }
            free(services.items);
        }
    }
}

/* Two presets can share a mirror, which may have only one entry. */
static void write_requests(FILE *file, struct presets presets)
{
    struct problems *problems = arena_alloc(sizeof *problems);
    struct request_rules rules = {0};

    for (size_t i = 0; i < presets.count; i++)
        presets_add_requests(&presets.items[i], &rules, problems);
    if (rules.hosts.count > 0)
        fputs("\n  # At these hosts only the listed requests pass. For that, the sidecar opens their TLS.\n  "
              "requests:\n",
              file);
    for (size_t index = 0; index < rules.hosts.count; index++) {
        const struct request_entry *entry = &rules.entries[index];

        policy_text_request_host(file, entry->host->text, NULL);
        for (size_t i = entry->lists[ACTION_ALLOW].count; i-- > 0;)
            policy_text_request_rule(file, entry->lists[ACTION_ALLOW].items[i].text, false, NULL);
    }
    request_rules_free(&rules);
}

static void write_policy(FILE *file, struct presets presets)
{
    fputs(opening, file);
    for (const struct preset *preset = presets.items; preset < presets.items + presets.count; preset++) {
        bool is_read_only = preset->requests.count > 0;

        fprintf(file, "    # %s%s%s\n", preset->name,
                is_read_only ? ":read has its hosts under `requests`" : "",
                preset->accepts_uploads ? ": it accepts uploads, so a sandbox can send data there" : "");
        for (size_t i = 0; i < preset->variables.count; i++) {
            struct slice entry = slice_of(preset->variables.items[i]);
            struct slice name = slice_cut(&entry, '=');
            fprintf(file, "    # A sandbox does not have your settings: name a mirror with --env %.*s=URL\n",
                    SLICE_ARGS(name));
        }
        for (size_t i = 0; !is_read_only && i < preset->rules.count; i++)
            policy_text_rule(file, preset->rules.items[i], false, NULL);
        for (size_t i = 0; i < PRESET_EXTRAS_MAX && preset->extras[i].name; i++)
            policy_text_rule(file, preset->extras[i].name, true, preset->extras[i].remark);
    }
    if (presets.count == 0)
        policy_text_rule(file, "example.org", true, NULL);
    write_requests(file, presets);
    write_proposals(file, presets);
    fputs(closing, file);
}

/* Writes `converted` if there is one, and else the presets. */
static bool create(const char *path, const char *converted, struct presets presets)
{
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "wxe");

    if (file && converted)
        fputs(converted, file);
    else if (file)
        write_policy(file, presets);
    if (file == stdout)
        return true;
    bool is_written = file && !ferror(file);

    if (file && fclose(file) == 0 && is_written) {
        message("wrote %s. Use it with: postern run --config %s -- COMMAND", path, path);
        return true;
    }
    message("cannot write %s: %s", path,
            errno == EEXIST ? "it exists already. Name another file, or - to see the text" : strerror(errno));
    if (file)
        remove(path);
    return false;
}

static int convert(const char *source, const char *role, const char *path, struct error *error)
{
    size_t length = 0;
    char *bytes = source_file_read_argument(source, &length);

    if (!bytes) {
        error_add(error, "cannot read \"%s\": %s", source, strerror(errno));
        return EXIT_USAGE;
    }
    char *text = import_convert((struct slice){bytes, length}, source, role, error);
    int status = EXIT_USAGE;

    if (text)
        status = create(path, text, (struct presets){0}) ? EXIT_SUCCESS : EXIT_FAILURE;
    free(text);
    free(bytes);
    return status;
}

static int print_schema(void)
{
    json_t *schema = schema_make();

    output_json(schema);
    json_decref(schema);
    return EXIT_SUCCESS;
}

int command_init(int argc, char **argv, struct error *error)
{
    struct string_list lists = {0};
    struct string_list paths = {0};
    const char *source = NULL;
    const char *role = NULL;
    bool wants_schema = false;
    const struct flag flags[] = {{"preset", .list = &lists},
                                 {"from", .value = &source},
                                 {"role", .value = &role},
                                 {"schema", .is_set = &wants_schema},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &paths);
    struct presets presets;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    const char *path = paths.count ? paths.items[0] : DEFAULT_PATH;

    if (wants_schema && argc == 2)
        return print_schema();
    if (wants_schema)
        error_add(error, "--schema takes no other argument");
    else if (source && (lists.count > 0 || paths.count > 1))
        error_add(error, "--from takes one source and one file to write, and no --preset");
    else if (source)
        return convert(source, role, path, error);
    else if (role)
        error_add(error, "--role needs --from");
    else if (paths.count > 1)
        error_add(error, "unexpected argument \"%s\": join presets with commas, like --preset python,node",
                  paths.items[1]);
    else if (presets_expand(lists, NULL, &presets, error))
        return create(path, NULL, presets) ? EXIT_SUCCESS : EXIT_FAILURE;
    return EXIT_USAGE;
}

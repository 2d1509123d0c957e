#include "cli/doctor/platform.h"

#include "cli/doctor/findings.h"
#include "docker/engine_choice.h"
#include "docker/engine_facts.h"
#include "sandbox/local/cgroups/hierarchy.h"
#include "system/file.h"
#include "system/machine.h"
#include "system/path.h"

#include <string.h>
#include <unistd.h>

#define GLANCE_MS 5000

static const char *system_name(void)
{
    const char *line = strstr(file_read_text("/etc/os-release"), "PRETTY_NAME=\"");
    struct slice rest = slice_of(line ? line : "");

    slice_cut(&rest, '"');
    return arena_printable(arena_copy(slice_cut(&rest, '"')));
}

static const char *bubblewrap_version(void)
{
    struct string_list argv = {0};

    if (!path_find_program("bwrap"))
        return NULL;
    STRING_LIST_ADD(&argv, path_find_program("bwrap"), "--version");
    return arena_printable(slice_tail(slice_of(child_run(argv, NULL).output), ' ').data);
}

json_t *platform_describe_machine(void)
{
    const struct utsname *machine = machine_describe();
    const char *cgroup = hierarchy_cgroup_of(getpid(), "memory");
    int cgroup_version = hierarchy_is_unified() ? 2 : 1;
    bool has_selinux = file_read_text("/sys/fs/selinux/enforce")[0] == '1';
    bool is_restricted = file_read_text("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")[0] == '1';

    findings_add(CHECK_HOLDS, arena_format("machine: %s, Linux %s on %s, cgroup version %d", system_name(),
                                           machine->release, machine->machine, cgroup_version));
    if (has_selinux)
        findings_add(CHECK_NOTE, "selinux: it is enforcing here. If something is refused, `ausearch -m avc` "
                                 "shows whether that is why");
    if (is_restricted)
        findings_add(
            CHECK_NOTE,
            "apparmor: it restricts user namespaces here, so local sandboxes need Postern's profile");
    return json_pack("{ss ss ss si ss? si sb ss? sb sb sb}", "system", system_name(), "kernel",
                     machine->release, "architecture", machine->machine, "cgroup_version", cgroup_version,
                     "cgroup", cgroup ? arena_printable(cgroup) : NULL, "uid", (int)getuid(), "systemd",
                     access("/run/systemd/system", F_OK) == 0, "bubblewrap", bubblewrap_version(), "selinux",
                     has_selinux, "apparmor",
                     file_read_text("/sys/module/apparmor/parameters/enabled")[0] == 'Y',
                     "restricts_user_namespaces", is_restricted);
}

static void note_if(bool is_so, const char *text)
{
    if (is_so)
        findings_add(CHECK_NOTE, text);
}

static void name_traits(const struct engine_facts *facts, const char *address)
{
    findings_add(CHECK_HOLDS, arena_format("engine: %s %s answers%s, through %s", facts->name, facts->version,
                                           facts->is_rootless ? " and is rootless" : "", address));
    note_if(facts->is_rootless,
            "rootless: commands have user ID 0 and no capabilities, since only that user's files are yours");
    note_if(facts->remapped_root != NULL,
            "userns-remap: sandboxes leave the remapping and run as you, or they could not write your files");
    note_if(facts->has_selinux, "selinux: the engine uses it. Sandboxes run without its labels, so that your "
                                "files need not be relabelled");
    note_if(facts->is_snap,
            "snap: this is Snap's Docker, which sees neither /tmp nor hidden folders in your home. Set "
            "XDG_STATE_HOME to a folder that it sees, such as ~/snap/docker/common");
    note_if(facts->is_desktop,
            "desktop: this is Docker Desktop, which mounts only the folders that its settings share");
    note_if(facts->is_elsewhere && !facts->is_desktop,
            "remote: the engine is on another machine, or outside this container. Mounts and published ports "
            "are that machine's");
    note_if(strcmp(facts->architecture, machine_describe()->machine) != 0,
            arena_format("architecture: the engine's is %s, so its images need programs for that",
                         facts->architecture));
}

/* An address may hold a password. */
static const char *without_credentials(const char *address)
{
    const char *scheme_end = strstr(address, "://");
    const char *host = strrchr(address, '@');

    return scheme_end && host && scheme_end[3] != '/'
               ? arena_format("%.*s://%s", (int)(scheme_end - address), address, host + 1)
               : address;
}

json_t *platform_describe_engine(bool is_needed)
{
    struct engine engine = {0};
    struct engine_facts facts;
    struct error ignored = {0}; /* a sandbox's start names the cause */
    bool answers = engine_find(&engine, &ignored);

    if (answers) {
        struct engine_call asking = engine_facts_ask(&engine);

        answers = engine_facts_read(&asking, is_needed ? ENGINE_TIMEOUT_MS : GLANCE_MS, &facts, &ignored);
    }
    error_clear(&ignored);
    note_if(!is_needed && !answers,
            engine.program
                ? "docker: no engine answers, which only --image needs; start one, or join the docker group"
                : "docker: is not installed, which only --image needs");
    if (!answers)
        return json_null();
    const char *address = arena_printable(without_credentials(engine_choice_describe(engine.choice)));

    note_if(!is_needed,
            arena_format("docker: %s answers; check it with postern doctor --image IMAGE", facts.name));
    if (is_needed)
        name_traits(&facts, address);
    return json_pack("{ss ss ss ss ss ss si si sb sb sb sb sb sb sb s{sb sb sb}}", "name", facts.name,
                     "version", facts.version, "address", address, "system", facts.system, "architecture",
                     facts.architecture, "runtime", facts.default_runtime, "cpus", (int)facts.cores,
                     "cgroup_version", (int)facts.cgroup_version, "rootless", facts.is_rootless,
                     "userns_remap", facts.remapped_root != NULL, "selinux", facts.has_selinux, "apparmor",
                     facts.has_apparmor, "snap", facts.is_snap, "desktop", facts.is_desktop, "remote",
                     facts.is_elsewhere, "limits", "memory", facts.limits_memory, "cpus", facts.limits_cpus,
                     "processes", facts.limits_processes);
}

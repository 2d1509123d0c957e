#include "cli/doctor/trials.h"

#include "base/notice.h"
#include "cli/doctor/findings.h"
#include "init/protocol.h"
#include "launcher/launcher.h"
#include "launcher/spec_builder.h"
#include "program/message.h"
#include "system/path.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRIAL_TIMEOUT_SECONDS 120

struct trial {
    const struct launch *launch;
    struct string_list command;
};

static int execute(void *context)
{
    const struct trial *trial = context;
    struct execution execution = {
        .command = trial->command, .timeout = TRIAL_TIMEOUT_SECONDS, .is_for_a_model = true};
    struct error error = {0};

    message_set_program(message_program()); /* its notices are captured with the rest */
    int status =
        execution_run(&execution, trial->launch->state, trial->launch->sandbox.backend->execute, &error);

    message_error(&error);
    return status;
}

/* Its output says what happened. */
static struct child_result try(const struct launch *launch, const char *kind, const char *argument)
{
    const int fds[] = {CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED};
    struct trial trial = {launch};

    STRING_LIST_ADD(&trial.command, INIT_PATH, "try", kind, argument);
    struct child child = child_start(&(struct child_plan){
        .fds = fds, .fd_count = COUNT_OF(fds), .dies_with_us = true, .function = execute, .context = &trial});
    struct child_result result = child_finish(&child, CHILD_TIMEOUT_MS);

    if (!result.output[0])
        result.output = result.errors;
    return result;
}

static void finish(struct launch *launch)
{
    launcher_finish(launch);
    if (!launch->sandbox.spec->audit_path)
        unlink(launch->state->audit_path);
}

static bool conclude(enum check_result result, const char *words)
{
    findings_add(result, arena_format("workspace: %s", words));
    return result != CHECK_FAILS;
}

static bool check_workspace(const struct launch *launch, const struct spec *spec)
{
    const char *name = arena_format("postern-doctor-%s", spec->identity.instance.text);
    const struct mount *mount = mounts_showing_at(&spec->mounts, spec->working_folder);

    if (!mount || mount->access != MOUNT_WRITABLE)
        return conclude(CHECK_NOTE,
                        "commands start in a folder that is not for writing, so that was not tried");
    const char *path =
        arena_format("%s/%s", path_moved(spec->working_folder, mount->target, mount->source), name);
    struct child_result result = try(launch, "workspace", name);
    struct stat status;

    if (result.status != 0)
        return conclude(CHECK_FAILS,
                        arena_format("the sandbox cannot write to %s: %s", path_parent(path), result.output));
    if (lstat(path, &status) != 0)
        return conclude(CHECK_FAILS, arena_format("what the sandbox writes does not arrive in %s, so the "
                                                  "engine mounts another machine's folder",
                                                  path_parent(path)));
    unlink(path);
    if (status.st_uid == getuid())
        return conclude(
            CHECK_HOLDS,
            spec->has_private_workspace
                ? "the sandbox can write to a new folder, and its files are yours. To try this folder, add "
                  "--workspace ."
                : arena_format("the sandbox can write to %s, and its files are yours", path_parent(path)));
    return conclude(spec->settings.user ? CHECK_NOTE : CHECK_FAILS,
                    arena_format("the sandbox's files belong to user %u, and you are %u. It can write only "
                                 "to folders that are open to that user",
                                 status.st_uid, getuid()));
}

bool trials_start_and_write(struct spec *spec, struct error *error)
{
    struct launch launch;

    spec->on_check = findings_add;
    if (!launcher_prepare(&launch, spec, error) || !launcher_start(&launch, error))
        return false;
    bool works = check_workspace(&launch, spec);

    finish(&launch);
    return works;
}

/* It has the cause of a limit that does not hold. */
static void note_warning(const char *text)
{
    if (strstr(text, "limit"))
        findings_add(CHECK_NOTE, text);
}

/* On a busy machine a loop gets little in any case, so a warning counts too. */
static void try_limit(const struct launch *launch, const char *kind, uint64_t limit, const char *warning)
{
    struct child_result result = try(launch, kind, arena_format("%" PRIu64, limit));
    bool holds = result.status == EXIT_SUCCESS && !findings_mention(warning);
    const char *verdict = holds                           ? "holds"
                          : result.status <= EXIT_FAILURE ? "does not hold"
                                                          : "could not be tried to the end";

    findings_add(holds ? CHECK_HOLDS : CHECK_NOTE,
                 arena_format("%s: the limit %s: %s", kind, verdict, result.output));
}

static bool build_limited(const struct spec *like, struct spec *spec, struct error *error)
{
    struct spec_request request = {.purpose = SPEC_FOR_A_CHECK};

    unsetenv("POSTERN_CONFIG");
    if (like->image)
        STRING_LIST_ADD(policy_source_flag(&request.source, "image"), like->image);
    if (!spec_builder_build(&request, spec, error))
        return false;
    memcpy(spec->policy.proxy_image, like->policy.proxy_image, sizeof spec->policy.proxy_image);
    spec->settings.runtime = like->settings.runtime;
    spec->settings.resources = (struct resources){.memory = 96 * MIB, .millicpus = 250, .processes = 48};
    return true;
}

void trials_pass_limits(const struct spec *like)
{
    struct error error = {0};
    struct launch launch;
    struct spec spec;

    notice_set_handler(note_warning);
    if (build_limited(like, &spec, &error) && launcher_prepare(&launch, &spec, &error) &&
        launcher_start(&launch, &error)) {

        try_limit(&launch, "cpus", spec.settings.resources.millicpus, "CPUs is not applied");
        try_limit(&launch, "processes", spec.settings.resources.processes, "processes is not applied");
        /* Last, as under gVisor the kernel kills the whole sandbox. */
        try_limit(&launch, "memory", spec.settings.resources.memory, "the memory limit holds only");
        finish(&launch);
    } else {
        findings_add(
            CHECK_NOTE,
            arena_format("limits: they were not tried, as a sandbox with small ones did not start: %s",
                         error_cause(&error).text));
    }
    error_clear(&error);
    spec_builder_free(&spec);
    message_set_program(message_program());
}

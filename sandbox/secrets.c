#include "sandbox/secrets.h"

#include "base/arena.h"
#include "base/json.h"
#include "config/secret_file.h"
#include "sandbox/local/view.h"
#include "system/child.h"
#include "system/path.h"
#include "system/process.h"

#include <stdlib.h>
#include <unistd.h>

void secrets_hide(const struct secrets *secrets, bool keeps_variables)
{
    if (secrets->count > 0)
        process_hide_memory();
    for (size_t index = 0; index < secrets->count; index++) {
        const struct secret *secret = &secrets->items[index];
        char *shown = secret->variable ? getenv(secret->variable) : NULL;
        char *entry;

        if (!shown)
            continue;
        explicit_bzero(shown, strlen(shown));
        unsetenv(secret->variable);
        if (keeps_variables && asprintf(&entry, "%s=%s", secret->variable, secret->value) > 0)
            putenv(entry); /* and not setenv, which would keep a copy that nobody can wipe */
    }
}

static bool is_mounted(const struct spec *spec, const char *real)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (spec->mounts.items[i].access <= MOUNT_READ_ONLY &&
            path_is_within(real, spec->mounts.items[i].source))
            return true;
    }
    return false;
}

/* Hiding the file would not do: the cover is lost when a new file takes its place. */
static bool check_file(const struct secret *secret, const struct spec *spec, struct error *error)
{
    const char *real = path_real(secret->file);
    bool is_seen = real && ((!spec->image && view_is_system(real)) || is_mounted(spec, real) ||
                            mounts_expose(&spec->mounts, secret->file));

    return !is_seen || error_add(error,
                                 "the sandbox could read or replace \"%s\", the file of the secret %s: keep "
                                 "it outside the sandbox's mounts%s",
                                 secret->file, secret->name, spec->image ? "" : ", /etc, /opt and /usr");
}

/* The system's programs often have hard links, which mounts_expose would distrust. */
static bool is_exposed(const struct spec *spec, const char *word, bool is_program)
{
    const char *real = word[0] == '/' ? path_real(word) : NULL;

    for (size_t i = 0; !real && i < spec->mounts.count; i++) {
        if (spec->mounts.items[i].access == MOUNT_WRITABLE &&
            strstr(word, arena_format("%s/", spec->mounts.items[i].source)))
            return true;
    }
    if (!real || (view_is_system(path_tidy(word)) && view_is_system(real) && !is_mounted(spec, real)))
        return false;
    return (!is_program && is_mounted(spec, real)) || mounts_expose(&spec->mounts, word);
}

/* Only a whole path can be checked. The command starts in the root folder. */
static bool check_command(const struct secret *secret, struct string_list argv, const struct spec *spec,
                          struct error *error)
{
    for (size_t i = 0; i < argv.count; i++) {
        if (is_exposed(spec, argv.items[i], i == 0))
            return error_add(
                error,
                "the sandbox could read or write \"%s\", which the command of the secret %s uses on this "
                "machine: keep it, and any hard link to it, outside the sandbox's mounts",
                argv.items[i], secret->name);
    }
    return true;
}

/* The placeholder would silently take its place. */
static bool check_name(const struct secret *secret, const struct spec *spec, struct error *error)
{
    if (strcmp(secret->name, "HOME") == 0 || strcmp(secret->name, "PATH") == 0)
        return error_add(error, "a secret cannot be named %s: the sandbox needs that variable", secret->name);
    return !string_list_value(spec->settings.environment, secret->name) ||
           error_add(error, "%s is a secret, and is also in --env or `environment`: leave it out there",
                     secret->name);
}

static bool run_command(struct secret *secret, const struct spec *spec, int timeout_ms, struct error *error)
{
    const int fds[] = {CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED};
    struct string_list argv = json_to_strings(secret->command);
    const char *program = argv.count > 0 ? argv.items[0] : "";
    const char *path = program[0] == '/' ? program : path_find_program(program);

    if (!path)
        return error_add(error, "the secret %s has no value: %s is not on PATH", secret->name, program);
    argv.items[0] = path;
    if (!check_command(secret, argv, spec, error))
        return false;

    struct child child = child_start(&(struct child_plan){
        argv, (const char *const *)environ, fds, COUNT_OF(fds), .dies_with_us = true, .folder = "/"});
    struct child_result result = child_finish(&child, timeout_ms);
    const char *fault =
        result.status == 0
            ? (result.is_output_cut ? "it has a NUL byte" : secret_set_value(secret, slice_of(result.output)))
            : NULL;
    if (result.output[0])
        explicit_bzero(unconst(result.output), strlen(result.output));
    if (result.status != 0)
        return error_add(error, "the secret %s has no value: %s ended with status %d. %.500s", secret->name,
                         program, result.status, result.errors);
    return !fault ||
           error_add(error, "what %s prints cannot be the secret %s: %s", program, secret->name, fault);
}

bool secrets_check_absent(const struct secrets *secrets, struct string_list texts, const char *what,
                          struct error *error)
{
    for (size_t index = 0; index < secrets->count; index++) {
        const struct secret *secret = &secrets->items[index];

        for (size_t i = 0;
             secret->value && strlen(secret->value) >= SECRET_PLACEHOLDER_MIN && i < texts.count; i++) {
            if (strstr(texts.items[i], secret->value))
                return error_add(
                    error,
                    "%s would show the value of the secret %s to the sandbox. Leave it out: in there, $%s is "
                    "set already. In a command, put that in single quotes, for a shell inside to expand",
                    what, secret->name, secret->name);
        }
    }
    return true;
}

bool secrets_fetch(struct secrets *secrets, const struct spec *spec, int timeout_ms, struct error *error)
{
    for (size_t index = 0; index < secrets->count; index++) {
        struct secret *secret = &secrets->items[index];

        if ((secret->file && !check_file(secret, spec, error)) ||
            (secret->command && !run_command(secret, spec, timeout_ms, error)))
            return false;
        if (!secret->value && !secret->file)
            return error_add(error, "the secret %s has no value", secret->name);
    }
    if (!secret_file_read_all(secrets, error) ||
        !secrets_check_absent(secrets, spec->settings.environment, "a variable from --env or `environment`",
                              error) ||
        !secrets_check_absent(secrets, spec->background_command, "the command", error))
        return false;
    for (size_t index = 0; index < secrets->count; index++) {
        if (!check_name(&secrets->items[index], spec, error))
            return false;
    }
    return secrets_choose_placeholders(secrets, NULL, error);
}

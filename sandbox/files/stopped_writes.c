#include "sandbox/files/stopped_writes.h"

#include "sandbox/files/file_path.h"
#include "system/path.h"

#define COMPLAINTS_MAX 64 /* each costs some system calls */
#define SEPARATORS " \t\r'\"`:,()"

/* EROFS and EBUSY, as C, Node, Python and Go word them. */
static bool has_complaint(struct slice text)
{
    return slice_contains(text, " Read-only file system") || slice_contains(text, " read-only file system") ||
           slice_contains(text, "resource busy");
}

static const char *explain(const struct mount_table *table, const char *word)
{
    struct file_path path = file_path_resolve(table, word);
    const struct mount *mount = path.mount;

    if (!mount)
        return word[0] == '/' && path_is_within(path.text, "/proc") == path_is_within(path.text, "/sys")
                   ? arena_format("%s is the system's, which is read-only in the sandbox", path.text)
                   : NULL;
    if (mount->is_policy_file)
        return arena_format("%s is the sandbox's policy, which only you can change", path.text);
    if (mount->access == MOUNT_HIDDEN)
        return arena_format("%s is hidden from the sandbox, and so cannot be changed there", path.text);
    if (mount->access == MOUNT_READ_ONLY)
        return arena_format("%s is in the read-only mount of %s", path.text, mount->source);
    if (strcmp(path.text, mount->target) == 0 && word[strspn(word, "./")])
        return arena_format("%s is a mount, which cannot be moved or removed in the sandbox", path.text);
    return NULL;
}

static bool looks_like_a_path(const char *word)
{
    return strpbrk(word, "/.") && !strchr(word, '\033') && word[strlen(word) - 1] != '.';
}

/* Git names a file from the top of the checkout, which is the mount around the workspace. */
static const char *explain_for_git(const struct mount_table *table, struct slice line)
{
    const struct mount *around = table->working_folder[1]
                                     ? mounts_showing_at(&table->mounts, path_parent(table->working_folder))
                                     : NULL;

    return around && around->access == MOUNT_READ_ONLY && slice_starts_with(line, "error: unable to ")
               ? arena_format("git could not change the files outside the workspace, so `git status` in %s "
                              "shows them as changed. Do not commit that",
                              around->source)
               : NULL;
}

/* The last path of a line is the one that was written, as in "cannot move A to B". */
static void take_line(struct stopped_writes *writes, struct slice line)
{
    const char *explanation = NULL;

    if (!has_complaint(line) || writes->complaints++ >= COMPLAINTS_MAX)
        return;
    char *rest = arena_copy(line);
    for (char *quote; (quote = strstr(rest, "\u2018")) || (quote = strstr(rest, "\u2019"));)
        memset(quote, ' ', strlen("\u2018"));
    for (const char *word; (word = strtok_r(NULL, SEPARATORS, &rest));) {
        const char *found = looks_like_a_path(word) ? explain(writes->table, word) : NULL;

        explanation = found ? found : explanation;
    }
    explanation = explain_for_git(writes->table, line) ? explain_for_git(writes->table, line) : explanation;
    if (explanation && writes->explanations.count < STOPPED_WRITES_MAX)
        string_list_add_once(&writes->explanations, explanation);
}

static void keep(struct stopped_writes *writes, struct slice part)
{
    part = slice_first(part, sizeof writes->line - writes->line_length);
    memcpy(writes->line + writes->line_length, part.data, part.length);
    writes->line_length += part.length;
}

void stopped_writes_read(struct stopped_writes *writes, struct slice output)
{
    struct slice unfinished = slice_tail(output, '\n');
    struct slice lines = slice_first(output, output.length - unfinished.length);

    if (lines.length > 0) {
        keep(writes, slice_cut(&lines, '\n'));
        take_line(writes, (struct slice){writes->line, writes->line_length});
        writes->line_length = 0;
    }
    for (bool has_any = has_complaint(lines); has_any && lines.length > 0;)
        take_line(writes, slice_first(slice_cut(&lines, '\n'), sizeof writes->line));
    keep(writes, unfinished);
}

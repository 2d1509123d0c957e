#include "git/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/random_id.h"
#include "git/refs.h"
#include "system/beneath.h"

#define PASSES_MAX 8
#define HEX "0123456789abcdef"

enum outcome {
    COPIED,
    VANISHED,
    FAILED
};

/* Git removes such drafts itself, if a crash leaves one. */
static enum outcome write_copy(int source, off_t size, struct git_folder to, const char *name)
{
    const char *draft = arena_format("tmp_obj_%s", random_id().text);
    int fd = git_folder_open(to, draft, O_WRONLY | O_CREAT);
    int folder = git_folder_open(to, "", O_PATH | O_DIRECTORY);

    for (ssize_t count; fd >= 0 && size > 0 && (count = sendfile(fd, source, NULL, (size_t)size)) > 0;)
        size -= count;

    /* As git does, it waits for the disk only with packs. */
    bool is_copied = fd >= 0 && size == 0 && (!strchr(name, '.') || fsync(fd) == 0) &&
                     renameat(folder, draft, folder, name) == 0;
    if (!is_copied)
        unlinkat(folder, draft, 0);
    close(folder);
    close(fd);
    return is_copied ? COPIED : FAILED;
}

/* A copy and not a hard link, through which the sandbox could change it later. */
static enum outcome copy(struct git_folder from, struct git_folder to, const char *name)
{
    struct arena_mark mark = arena_mark();
    enum outcome outcome = COPIED;

    if (!git_folder_has(to, name)) {
        int place = git_folder_open(from, name, O_PATH | O_NOFOLLOW);
        struct stat status;

        if (place < 0) {
            outcome = errno == ENOENT ? VANISHED : FAILED;
        } else if (fstat(place, &status) == 0 && S_ISREG(status.st_mode)) {
            int source = open(beneath_alias(place).text, O_RDONLY | O_CLOEXEC);

            outcome = source >= 0 ? write_copy(source, status.st_size, to, name) : FAILED;
            close(source);
        }
        close(place);
    }
    arena_release(mark);
    return outcome;
}

static enum outcome worse(enum outcome one, enum outcome other)
{
    return one > other ? one : other;
}

static bool is_hex(struct slice name, size_t length)
{
    return name.length == length && slice_span(name, HEX) == length;
}

/* Files with names of `length` or `other_length` digits, below `levels` of folders with two. */
static enum outcome copy_fanned_out(struct git_folder from, struct git_folder to, unsigned levels,
                                    size_t length, size_t other_length)
{
    struct arena_mark mark = arena_mark();
    struct string_list names = {0};
    enum outcome outcome =
        git_folder_list(from, "", levels > 0 ? &names : NULL, levels > 0 ? NULL : &names) ? COPIED : FAILED;

    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];

        if (levels > 0 && is_hex(slice_of(name), 2))
            outcome = worse(outcome, copy_fanned_out(git_folder_in(from, name), git_folder_in(to, name),
                                                     levels - 1, length, other_length));
        else if (levels == 0 && (is_hex(slice_of(name), length) || is_hex(slice_of(name), other_length)))
            outcome = worse(outcome, copy(from, to, name));
    }
    arena_release(mark);
    return outcome;
}

/* Git finds a pack by its .idx, so that comes last. */
static enum outcome copy_packs(struct git_folder from, struct git_folder to)
{
    struct string_list names = {0};
    enum outcome outcome = git_folder_list(from, "", NULL, &names) ? COPIED : FAILED;

    for (size_t i = 0; i < names.count; i++) {
        struct slice ending = slice_of(names.items[i]);
        const char *stem = arena_copy(slice_cut(&ending, '.'));
        struct slice id = slice_of(stem);
        struct slice kind = slice_cut(&id, '-');

        if (!slice_equals(ending, "idx") || !git_refs_is_id(id) ||
            !(slice_equals(kind, "pack") || slice_equals(kind, "loose")))
            continue;

        enum outcome of_pack = copy(from, to, arena_format("%s.pack", stem));
        if (of_pack == COPIED) {
            copy(from, to, arena_format("%s.promisor", stem));
            copy(from, to, arena_format("%s.mtimes", stem));
            of_pack = copy(from, to, names.items[i]);
        }
        if (of_pack == FAILED || (of_pack == VANISHED && !git_folder_has(from, names.items[i])))
            outcome = worse(outcome, of_pack);
    }
    return outcome;
}

/* Git writes a pack before it removes what has gone into it. So loose objects come first, and packs may need
 * a second look. */
bool git_objects_copy(struct git_folder from, struct git_folder to)
{
    enum outcome outcome = VANISHED;

    from = git_folder_in(from, "objects");
    to = git_folder_in(to, "objects");
    from.inotify = 0;
    for (int pass = 0; outcome == VANISHED && pass < PASSES_MAX; pass++) {
        outcome = copy_fanned_out(from, to, 1, 38, 62);
        outcome = worse(outcome, copy_packs(git_folder_in(from, "pack"), git_folder_in(to, "pack")));
    }
    return outcome == COPIED;
}

bool git_objects_copy_large(struct git_folder from, struct git_folder to)
{
    from.inotify = 0;
    return copy_fanned_out(git_folder_in(from, "lfs/objects"), git_folder_in(to, "lfs/objects"), 2, 64, 64) !=
           FAILED;
}

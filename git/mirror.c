#include "git/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/notice.h"
#include "git/sync/repository.h"
#include "system/beneath.h"
#include "system/child.h"
#include "system/locks.h"
#include "system/path.h"
#include "system/state_folder.h"

#define NOTES_FILE "notes"
#define LAST_TRIES 10
#define LAST_TRY_MS 100

static const char *all_mirrors(void)
{
    return arena_format("%s/git", state_folder());
}

const char *git_mirror_folder(const char *instance)
{
    return arena_format("%s/%s", all_mirrors(), instance);
}

const char *git_mirror_copy(const char *instance, size_t number)
{
    return arena_format("%s/%zu/copy", git_mirror_folder(instance), number);
}

static struct git_folder mirror_at(const char *instance, size_t number)
{
    return (struct git_folder){arena_format("%s/%zu", git_mirror_folder(instance), number), ""};
}

/* -1 if there is no such folder. */
static int lock_folder(const char *path, int kind)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    while (fd >= 0 && flock(fd, kind) != 0 && errno == EINTR)
        continue;
    return fd;
}

static int lock_mirrors(const char *instance)
{
    return lock_folder(git_mirror_folder(instance), LOCK_EX);
}

static int lock_first_mirror(const char *instance, int kind)
{
    return lock_folder(path_parent(git_mirror_copy(instance, 0)), kind);
}

void git_mirror_hold(const char *instance)
{
    lock_first_mirror(instance, LOCK_SH);
}

static struct string_list list_mirrors(struct git_folder folder)
{
    struct string_list names = {0};

    return git_folder_list(folder, "", &names, NULL) ? names : (struct string_list){0};
}

static json_t *load_notes(struct git_folder folder)
{
    json_t *notes = json_object();

    for (struct slice rest = git_folder_read(folder, NOTES_FILE).content; rest.length > 0;)
        json_object_set_new(notes, arena_copy(slice_cut(&rest, '\n')), json_true());
    return notes;
}

static struct string_list list_notes(json_t *notes)
{
    struct string_list texts = {0};
    const char *text;
    json_t *unused;

    json_object_foreach (notes, text, unused)
        STRING_LIST_ADD(&texts, arena_string(text));
    return texts;
}

static void save_notes(struct git_folder folder, json_t *notes)
{
    git_folder_unlock(folder, NOTES_FILE);
    git_folder_replace(
        folder, NOTES_FILE, NULL,
        git_file_of(json_object_size(notes) > 0 ? string_list_join(list_notes(notes), "\n") : NULL));
}

/* The caller has set the pass's plan, its notes, and whether it is the last. */
static void run_pass(struct git_pass *pass, struct git_folder mirror, int inotify)
{
    struct arena_mark mark = arena_mark();
    const struct git_plan *plan = pass->plan;

    pass->reftable = (struct git_reftable){plan->program, git_folder_path(mirror, "reftable-view")};
    if (git_baseline_load(&pass->baseline, mirror)) {
        git_sync_repository(pass, (struct git_folder){plan->host, "", false, inotify},
                            (struct git_folder){plan->copy, "", true, inotify}, plan->has_main_work_tree);
        pass->should_repeat |= !git_baseline_save(&pass->baseline, mirror);
    } else {
        pass->is_incomplete = true;
    }
    arena_release(mark);
}

/* A container's user need not be ours. The state folder around the copy is private. */
bool git_mirror_make(const char *instance, size_t number, const struct git_plan *plan, struct error *error)
{
    struct git_folder mirror = mirror_at(instance, number);
    struct git_pass pass = {plan, .notes = json_object()};
    bool is_made = path_make_folder(mirror.root) && git_plan_save(plan, mirror) &&
                   mkdir(plan->copy, 0777) == 0 && chmod(plan->copy, 0777) == 0;

    if (is_made)
        run_pass(&pass, mirror, 0);
    json_decref(pass.notes);
    if (is_made && !pass.is_incomplete && !pass.should_repeat)
        return true;
    return error_add(error, "cannot copy %s for the sandbox: %s. To go on without, mount it read-only",
                     plan->host,
                     is_made && errno != ENOSPC ? "some of its files cannot be read" : strerror(errno));
}

const int *git_mirror_open_hosts(const char *instance)
{
    int *hosts = NULL;
    struct git_plan plan;

    for (size_t count = 0;; count++) {
        hosts = arena_grow(hosts, count, sizeof *hosts);
        hosts[count] =
            git_plan_load(&plan, mirror_at(instance, count)) ? open(plan.host, O_PATH | O_CLOEXEC) : -1;
        if (hosts[count] < 0)
            return hosts;
    }
}

/* What has moved is the part of the path that differs, with all that is in it. */
static void move_plan(struct git_plan *plan, const char *now)
{
    const char *from = plan->host;
    const char *to = now;

    while (from[1] && to[1] && strcmp(strrchr(from, '/'), strrchr(to, '/')) == 0) {
        from = path_parent(from);
        to = path_parent(to);
    }
    plan->host = now;
    plan->copy = access(plan->copy, F_OK) != 0 && path_is_within(plan->copy, from)
                     ? path_moved(plan->copy, from, to)
                     : plan->copy;
    for (size_t i = 0; i < plan->work_trees.count; i += 2) {
        const char **tree = &plan->work_trees.items[i];

        if (path_is_within(*tree, from) && access(*tree, F_OK) != 0)
            *tree = path_moved(*tree, from, to);
    }
}

void git_mirror_follow(const char *instance, const int *hosts)
{
    struct arena_mark mark = arena_mark();
    int lock = lock_mirrors(instance);

    for (size_t i = 0; hosts[i] >= 0; i++) {
        const char *now = path_real(beneath_alias(hosts[i]).text);
        struct git_plan plan;

        if (!now || !git_plan_load(&plan, mirror_at(instance, i)) || strcmp(now, plan.host) == 0)
            continue;
        move_plan(&plan, now);
        if (!git_plan_save(&plan, mirror_at(instance, i)))
            break;
    }
    close(lock);
    arena_release(mark);
}

bool git_mirror_sync(const char *instance, int inotify)
{
    struct arena_mark mark = arena_mark();
    struct git_folder folder = {git_mirror_folder(instance), ""};
    int lock = lock_mirrors(instance);
    struct string_list names = lock >= 0 ? list_mirrors(folder) : (struct string_list){0};
    bool is_done = true;

    for (size_t i = 0; i < names.count; i++) {
        struct git_plan plan;
        struct git_pass pass = {&plan, .notes = load_notes(folder)};
        size_t notes_before = json_object_size(pass.notes);

        if (git_plan_load(&plan, git_folder_in(folder, names.items[i])))
            run_pass(&pass, git_folder_in(folder, names.items[i]), inotify);
        if (json_object_size(pass.notes) > notes_before)
            save_notes(folder, pass.notes);
        is_done &= !pass.should_repeat;
        json_decref(pass.notes);
    }
    close(lock);
    arena_release(mark);
    return is_done;
}

struct string_list git_mirror_take_notes(const char *instance)
{
    struct git_folder folder = {git_mirror_folder(instance), ""};
    int lock = lock_mirrors(instance);

    if (lock < 0)
        return (struct string_list){0};

    json_t *notes = load_notes(folder);
    struct string_list texts = list_notes(notes);
    save_notes(folder, NULL);
    json_decref(notes);
    close(lock);
    return texts;
}

/* The sandbox can leave folders without permissions, or nested too deep for us. coreutils copes with both. */
static void remove_copy(const char *copy)
{
    struct string_list commands[2] = {0};

    if (git_folder_remove((struct git_folder){path_parent(copy), ""}, slice_tail(slice_of(copy), '/').data))
        return;
    STRING_LIST_ADD(&commands[0], "/bin/chmod", "-R", "u+rwX", copy);
    STRING_LIST_ADD(&commands[1], "/bin/rm", "-rf", copy);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        child_run(commands[i], NULL);
}

/* For a repository that is gone. Returns whether the copy may be removed now. */
static bool set_aside(struct git_pass *pass, struct git_folder mirror)
{
    const struct git_plan *plan = pass->plan;
    struct string_list objects = {0};
    const char *place = arena_format("%s/rescued/%s-%s", state_folder(),
                                     slice_tail(slice_of(mirror.root), '/').data, mirror.path + 1);

    if (git_folder_walk((struct git_folder){plan->copy, ""}, "objects", &objects) && objects.count <= 1)
        return true; /* only the note of what it borrows */
    bool is_moved = path_make_folder(path_parent(place)) && rename(plan->copy, place) == 0;
    git_pass_note(
        pass, "%s is gone. The sandbox's commits are in %s: copy its objects and refs, but run no git there",
        plan->host, is_moved ? place : plan->copy);
    return is_moved;
}

/* The plan goes before the copy, so that a copy that is half removed is never synced. */
static void finish(struct git_folder folder, const char *name, json_t *notes)
{
    struct git_folder mirror = git_folder_in(folder, name);
    struct git_plan plan;
    struct git_pass pass = {.should_repeat = true};

    if (!git_plan_load(&plan, mirror)) {
        if (!git_plan_exists(mirror))
            git_folder_remove(folder, name);
        return;
    }
    for (int tries = 1; pass.should_repeat && tries <= LAST_TRIES && access(plan.copy, F_OK) == 0; tries++) {
        poll(NULL, 0, tries > 1 ? LAST_TRY_MS : 0);
        pass = (struct git_pass){&plan, .notes = notes, .is_last = true, .gives_up = tries == LAST_TRIES};
        run_pass(&pass, mirror, 0);
    }
    if (pass.is_incomplete && access(plan.host, F_OK) == 0) {
        git_pass_note(&pass,
                      "not all of the sandbox's commits could be copied to %s. They stay in %s, and `postern "
                      "gc` tries again",
                      plan.host, plan.copy);
        return;
    }
    if (pass.is_incomplete && !set_aside(&pass, mirror))
        return;
    git_plan_remove(mirror);
    remove_copy(plan.copy);
    git_folder_remove(folder, name);
}

struct string_list git_mirror_finish(const char *instance)
{
    close(lock_first_mirror(instance, LOCK_EX));

    struct git_folder folder = {git_mirror_folder(instance), ""};
    int lock = lock_mirrors(instance);

    if (lock < 0)
        return (struct string_list){0};

    struct string_list names = list_mirrors(folder);
    json_t *notes = load_notes(folder);
    for (size_t i = 0; i < names.count; i++)
        finish(folder, names.items[i], notes);
    save_notes(folder, NULL);
    rmdir(folder.root);
    close(lock);

    struct string_list texts = list_notes(notes);
    json_decref(notes);
    return texts;
}

size_t git_mirror_recover(void)
{
    struct string_list instances = list_mirrors((struct git_folder){all_mirrors(), ""});
    size_t count = 0;

    for (size_t i = 0; i < instances.count; i++) {
        if (locks_is_alive(instances.items[i]))
            continue;

        struct string_list notes = git_mirror_finish(instances.items[i]);
        for (size_t j = 0; j < notes.count; j++)
            notice("from an earlier sandbox: %s", notes.items[j]);
        count++;
    }
    return count;
}

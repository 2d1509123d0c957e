/* Mounts and paths, on a small tree of real files. */

#include <errno.h>
#include <unistd.h>

#include "sandbox/files/file_path.h"
#include "system/child.h"
#include "system/state_folder.h"
#include "tests/unit/support.h"

static char root[] = "/tmp/postern-mounts-XXXXXX";

static int shell(const char *script)
{
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, "/bin/sh", "-ec", script);
    return child_run(argv, (const char *[]){"PATH=/usr/bin:/bin", NULL}).status;
}

static int make_tree(void **state)
{
    (void)state;
    if (!mkdtemp(root) || chdir(root) != 0)
        return 1;
    setenv("HOME", arena_format("%s/home", root), 1);
    setenv("XDG_STATE_HOME", arena_format("%s/state", root), 1);
    unsetenv("XDG_RUNTIME_DIR");
    int status = shell("mkdir -p home data/deep project/.git project/conf project/sub;"
                       "touch outside.yaml project/conf/policy.yaml project/audit.log project/twice.yaml;"
                       "cd project; ln twice.yaml hard; ln -s conf linked; ln -s /data/deep absolute;"
                       "ln -s ../../etc up; ln -s /usr/bin/python3 python; ln -s loop loop");
    return status != 0 || !state_folder_open(&(struct error){0});
}

static int remove_tree(void **state)
{
    (void)state;
    return shell(arena_format("rm -r %s", root));
}

static struct mounts two_mounts(void)
{
    struct mounts mounts = {0};
    struct error error = {0};

    assert_true(mounts_add(&mounts, "project", "/workspace", MOUNT_WRITABLE, &error) &&
                mounts_add(&mounts, "data", "/data", MOUNT_READ_ONLY, &error));
    return mounts;
}

static void check_cause(struct error *error, const char *cause)
{
    CHECK(strstr(error_cause(error).text, cause), error_lines(error));
    error_clear(error);
}

TEST(dangerous_source_or_target_is_refused_with_its_cause)
{
    static const char *const rows[][3] = {
        {"missing", "/x", "No such file"},
        {"home", "/x", "with its keys and sockets"},
        {".", "/x", "it contains"},
        {"state/postern/sandboxes", "/x", "a part of Postern's state"},
        {"data", "/", "the sandbox needs that place"},
        {"data", "/x/../proc", "the sandbox needs that place"},
        {"data", "/a:b", "cannot have a colon"},
        {"data", "//workspace/.", "two mounts have the target /workspace"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct mounts mounts = two_mounts();
        struct error error = {0};

        CHECK(!mounts_add(&mounts, rows[i][0], rows[i][1], MOUNT_WRITABLE, &error) && mounts.count == 2,
              slice_of(rows[i][2]));
        check_cause(&error, rows[i][2]);
    }
}

static struct string_list only(const char *file)
{
    struct string_list files = {0};

    STRING_LIST_ADD(&files, file);
    return files;
}

/* A folder on the way to a guarded file is a mount too, so that it cannot be renamed. */
TEST(guards_cover_the_policy_and_the_log_with_parents_first)
{
    static const char *const words[] = {
        [MOUNT_WRITABLE] = "rw", [MOUNT_READ_ONLY] = "ro", [MOUNT_HIDDEN] = "hidden"};
    struct mounts mounts = two_mounts();
    struct string_list found = {0};

    assert_true(mounts_guard(&mounts, only("project/conf/policy.yaml"), "project/audit.log",
                             (struct string_list){0}, &(struct error){0}));
    for (size_t i = 0; i < mounts.count; i++)
        STRING_LIST_ADD(&found, arena_format("%s=%s", mounts.items[i].target, words[mounts.items[i].access]));
    assert_string_equal(string_list_join(found, " "),
                        "/data=ro /workspace=rw "
                        "/workspace/audit.log=hidden /workspace/conf=rw /workspace/conf/policy.yaml=ro");

    assert_false(mounts_expose(&mounts, arena_format("%s/project/conf/policy.yaml", root)));
    assert_false(mounts_expose(&mounts, arena_format("%s/outside.yaml", root)));
    assert_true(mounts_expose(&mounts, arena_format("%s/project/twice.yaml", root)));
}

TEST(policy_file_that_the_sandbox_could_swap_is_refused)
{
    static const char *const rows[][2] = {{"project/linked/policy.yaml", "redirect the symbolic link"},
                                          {"project/twice.yaml", "a hard link"}};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct mounts mounts = two_mounts();
        struct error error = {0};

        assert_false(mounts_guard(&mounts, only(rows[i][0]), NULL, (struct string_list){0}, &error));
        check_cause(&error, rows[i][1]);
    }
}

TEST(path_means_what_it_means_inside_the_sandbox)
{
    static const struct {
        const char *path;
        const char *text;
        const char *mount;
        bool has_escaped;
    } rows[] = {
        {"sub/./new//file", "/workspace/sub/new/file", "/workspace"},
        {"linked/policy.yaml", "/workspace/conf/policy.yaml", "/workspace"},
        {"absolute/..", "/data", "/data"},
        {"../data/deep", "/data/deep", "/data"},
        {"python", "/usr/bin/python3"},
        {"/etc/passwd", "/etc/passwd"},
        {"/workspace2", "/workspace2"},
        {"up/passwd", "/etc/passwd", .has_escaped = true},
        {"../../..", "", .has_escaped = true},
    };
    struct mount_table table = {two_mounts(), "/workspace"};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct file_path found = file_path_resolve(&table, rows[i].path);

        CHECK(!found.error && strcmp(found.text, rows[i].text) == 0 &&
                  found.has_escaped == rows[i].has_escaped,
              slice_of(rows[i].path));
        CHECK(strcmp(found.mount ? found.mount->target : "", rows[i].mount ? rows[i].mount : "") == 0,
              slice_of(rows[i].path));
    }
    assert_int_equal(file_path_resolve(&table, "loop").error, ELOOP);
    assert_int_equal(file_path_resolve(&table, "").error, ENOENT);
    assert_int_equal(file_path_resolve(&table, memset(arena_alloc(PATH_MAX + 1), 'a', PATH_MAX)).error,
                     ENAMETOOLONG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dangerous_source_or_target_is_refused_with_its_cause),
        cmocka_unit_test(guards_cover_the_policy_and_the_log_with_parents_first),
        cmocka_unit_test(policy_file_that_the_sandbox_could_swap_is_refused),
        cmocka_unit_test(path_means_what_it_means_inside_the_sandbox),
    };

    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}

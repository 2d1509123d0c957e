#include <unistd.h>

#include "launcher/logout.h"
#include "system/child.h"
#include "tests/unit/support.h"

#define SESSION "0::/user.slice/user-1000.slice/session-3.scope"
#define MANAGER "0::/user.slice/user-1000.slice/user@1000.service/app.slice/terminal.scope"
#define CONF " >etc/systemd/logind.conf"

static void shell(const char *script)
{
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, "/bin/sh", "-ec", script);
    assert_int_equal(child_run(argv, (const char *[]){"PATH=/usr/bin:/bin", NULL}).status, 0);
}

TEST(risk_follows_the_cgroup_lingering_and_loginds_settings)
{
    static const struct {
        const char *cgroup;
        const char *user;
        const char *setup;
        const char *risk;
    } rows[] = {
        {"0::/system.slice/cron.service", "one", "echo KillUserProcesses=yes" CONF},
        {MANAGER, "one", "true", "user manager"},
        {MANAGER, "one", "touch var/lib/systemd/linger/one"},
        {SESSION, "one", "echo '#KillUserProcesses=yes'" CONF},
        {SESSION, "one", "echo 'KillUserProcesses = yes'" CONF, "systemd-run"},
        {SESSION, "root", "echo KillUserProcesses=yes" CONF},
        {SESSION, "one", "echo 'KillOnlyUsers=other one'" CONF, "systemd-run"},
        {SESSION, "one", "printf 'KillUserProcesses=yes\\nKillExcludeUsers=one'" CONF},
        {SESSION, "one",
         "echo KillUserProcesses=yes" CONF "; echo KillUserProcesses=no >etc/systemd/logind.conf.d/a.conf"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char root[] = "/tmp/postern-logout-XXXXXX";

        assert_non_null(mkdtemp(root));
        shell(arena_format("cd %s; mkdir -p proc/self var/lib/systemd/linger etc/systemd/logind.conf.d; echo "
                           "'%s' >proc/self/cgroup; %s",
                           root, rows[i].cgroup, rows[i].setup));
        const char *risk = logout_risk(root, rows[i].user);
        shell(arena_format("rm -r %s", root));
        CHECK(rows[i].risk ? risk && strstr(risk, rows[i].risk) : !risk, slice_of(rows[i].setup));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(risk_follows_the_cgroup_lingering_and_loginds_settings)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

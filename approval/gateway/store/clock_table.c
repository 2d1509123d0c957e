#include "approval/gateway/store/clock_table.h"

#include "approval/gateway/store/request_table.h"
#include "approval/gateway/store/sandbox_table.h"

#include <stdio.h>

#define JUMP_MIN_MS 100 /* less comes from reading two clocks in turn */

/* Empty if the kernel does not tell. */
struct boot_id {
    char text[40];
};

static struct boot_id read_boot_id(void)
{
    struct boot_id id = {""};
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");

    if (!file)
        return id;
    if (fscanf(file, "%36[0-9a-f-]", id.text) != 1)
        id.text[0] = '\0';
    fclose(file);
    return id;
}

void clock_table_resume(struct database *database)
{
    struct boot_id boot = read_boot_id();
    json_int_t uptime = database->now - (json_int_t)database->clock_offset;
    json_t *last = database_row(database, "DELETE FROM clock RETURNING boot_id, uptime, time", NULL);
    json_int_t elapsed = uptime - json_number_at(last, "uptime");
    json_int_t jump = database->now - (json_number_at(last, "time") + elapsed);
    bool is_same_boot = boot.text[0] && strcmp(json_text(last, "boot_id"), boot.text) == 0 && elapsed >= 0;

    if (is_same_boot && llabs(jump) >= JUMP_MIN_MS) {
        request_table_shift_times(database, jump);
        sandbox_table_shift_times(database, jump);
    } else if (!is_same_boot && last) {
        request_table_end_temporary(database, json_number_at(last, "time"), uptime);
        sandbox_table_shift_times(database, 0);
    }
    json_decref(last);
    database_run(database, "INSERT INTO clock VALUES (:boot, :uptime, now())",
                 json_pack("{ss sI}", "boot", boot.text, "uptime", uptime));
}

void clock_table_advance(struct database *database)
{
    database_run(database,
                 "UPDATE clock SET uptime = uptime + now() - time, time = now()"
                 "    WHERE EXISTS (SELECT 1 FROM requests WHERE expires_at > time AND expires_at <= now())",
                 NULL);
}

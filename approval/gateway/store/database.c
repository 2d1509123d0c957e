#include "approval/gateway/store/database.h"

#include "approval/gateway/store/schema.h"
#include "base/clock.h"
#include "system/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#define APPLICATION_ID 0x5053544e /* "PSTN" */
#define BUSY_TIMEOUT_MS 1000      /* for a backup that is reading the file */

_Static_assert(COUNT_OF(schema_migrations) == DATABASE_FORMAT_VERSION, "each version needs its migration");

static void fail(struct database *database, const char *cause)
{
    if (!database->failure[0])
        snprintf(database->failure, sizeof database->failure, "%s", cause);
}

static void check(struct database *database, int result)
{
    if (result != SQLITE_OK && result != SQLITE_DONE)
        fail(database, sqlite3_errmsg(database->handle));
}

static void execute(struct database *database, const char *sql)
{
    if (!database->failure[0])
        check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    struct statement *statement = database->statements;

    while (statement->sql && statement->sql != sql)
        INVARIANT(++statement < database->statements + COUNT_OF(database->statements));
    statement->sql = sql;
    if (!statement->prepared)
        check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement->prepared, NULL));
    return statement->prepared;
}

static void bind(struct database *database, sqlite3_stmt *statement, const json_t *values)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const json_t *value = json_object_get(values, sqlite3_bind_parameter_name(statement, i) + 1);

        if (json_is_integer(value))
            check(database, sqlite3_bind_int64(statement, i, json_integer_value(value)));
        else if (json_is_boolean(value))
            check(database, sqlite3_bind_int(statement, i, json_is_true(value)));
        else
            check(database, sqlite3_bind_text(statement, i, json_string_value(value), -1, SQLITE_STATIC));
    }
}

static json_t *read_row(struct database *database, sqlite3_stmt *statement)
{
    json_t *row = json_object();

    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        int type = sqlite3_column_type(statement, i);
        json_t *value = json_null();

        if (type == SQLITE_INTEGER)
            value = json_integer(sqlite3_column_int64(statement, i));
        else if (type != SQLITE_NULL)
            value = json_string((const char *)sqlite3_column_text(statement, i));
        if (json_object_set_new_nocheck(row, sqlite3_column_name(statement, i), value) != 0)
            fail(database, "out of memory");
    }
    return row;
}

json_t *database_rows(struct database *database, const char *sql, json_t *values)
{
    sqlite3_stmt *statement = database->failure[0] ? NULL : prepare(database, sql);
    json_t *rows = json_array();
    int result = SQLITE_OK;

    if (!statement) {
        json_decref(values);
        return rows;
    }
    bind(database, statement, values);
    while (!database->failure[0] && (result = sqlite3_step(statement)) == SQLITE_ROW) {
        if (json_array_append_new(rows, read_row(database, statement)) != 0)
            fail(database, "out of memory");
    }
    check(database, result);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    json_decref(values);
    return rows;
}

json_t *database_row(struct database *database, const char *sql, json_t *values)
{
    json_t *rows = database_rows(database, sql, values);
    json_t *first = json_incref(json_array_get(rows, 0));

    json_decref(rows);
    return first;
}

bool database_run(struct database *database, const char *sql, json_t *values)
{
    json_decref(database_rows(database, sql, values));
    return !database->failure[0] && sqlite3_changes(database->handle) > 0;
}

json_int_t database_number(struct database *database, const char *sql, json_t *values)
{
    json_t *row = database_row(database, sql, values);
    json_int_t number = json_integer_value(json_object_iter_value(json_object_iter(row)));

    json_decref(row);
    return number;
}

struct request_id database_id(struct database *database, const char *sql, json_t *values)
{
    json_t *row = database_row(database, sql, values);
    const char *text = json_string_value(json_object_iter_value(json_object_iter(row)));
    struct request_id id;

    snprintf(id.text, sizeof id.text, "%s", text ? text : "");
    json_decref(row);
    return id;
}

json_t *database_with_boolean(json_t *rows, const char *column)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set_new(row, column, json_boolean(json_number_at(row, column)));
    }
    return rows;
}

json_t *database_with_json(json_t *rows, const char *column)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_t *value = json_loads(json_text(row, column), 0, NULL);

        json_object_set_new(row, column, value ? value : json_null());
    }
    return rows;
}

void database_begin(struct database *database, enum durability durability)
{
    database->failure[0] = '\0';
    uint64_t now = database->clock_offset + clock_ms(CLOCK_BOOTTIME);
    database->now = (json_int_t)now;
    execute(database, durability == DURABILITY_FULL ? "PRAGMA synchronous = FULL; BEGIN"
                                                    : "PRAGMA synchronous = NORMAL; BEGIN");
}

bool database_commit(struct database *database)
{
    execute(database, "COMMIT");
    if (database->failure[0])
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return !database->failure[0];
}

static void sql_now(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    (void)arguments;
    sqlite3_result_int64(context, ((const struct database *)sqlite3_user_data(context))->now);
}

/* Returns the format's version, which is 0 for a new file. */
static json_int_t check_file(struct database *database)
{
    json_t *facts = database_row(database,
                                 "SELECT application_id AS id, user_version AS version,"
                                 "    (SELECT count(*) FROM sqlite_schema) AS tables,"
                                 "    (SELECT quick_check = 'ok' FROM pragma_quick_check) AS intact"
                                 "    FROM pragma_application_id, pragma_user_version",
                                 NULL);
    json_int_t version = json_number_at(facts, "version");
    bool is_new = version == 0 && json_number_at(facts, "tables") == 0;

    if (!json_number_at(facts, "intact"))
        fail(database, "it is damaged");
    else if (version < 0 || (!is_new && json_number_at(facts, "id") != APPLICATION_ID))
        fail(database, "it is another program's");
    else if (version > DATABASE_FORMAT_VERSION)
        fail(database, "it is of a newer version of Postern");
    json_decref(facts);
    return version;
}

static bool migrate(struct database *database, json_int_t version)
{
    char stamp[96];

    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
             DATABASE_FORMAT_VERSION);
    database_begin(database, DURABILITY_FULL);
    for (json_int_t step = version; step < DATABASE_FORMAT_VERSION; step++)
        execute(database, schema_migrations[step]);
    if (version < DATABASE_FORMAT_VERSION)
        execute(database, stamp);
    execute(database, schema_temporary);
    return database_commit(database);
}

static ssize_t write_with_reserve(int fd, const void *bytes, size_t size, off_t offset)
{
    ssize_t count;

    while ((count = pwrite(fd, bytes, size, offset)) < 0 && reserve_release())
        continue;
    return count;
}

/* A sandbox that fills the disk must not stop approvals. SQLite uses one of these two calls. */
static void use_reserve(void)
{
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);

    files->xSetSystemCall(files, "pwrite", (sqlite3_syscall_ptr)write_with_reserve);
    files->xSetSystemCall(files, "pwrite64", (sqlite3_syscall_ptr)write_with_reserve);
}

bool database_open(struct database *database, const char *path, struct error *error)
{
    /* Setting the machine's clock must not change how long a grant lasts. */
    *database = (struct database){.clock_offset = clock_ms(CLOCK_REALTIME) - clock_ms(CLOCK_BOOTTIME)};
    use_reserve();
    check(database, sqlite3_open(path, &database->handle));
    check(database, sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS));
    check(database,
          sqlite3_create_function(database->handle, "now", 0, SQLITE_UTF8, database, sql_now, NULL, NULL));

    json_int_t version = check_file(database);
    execute(database, "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY");
    if (!database->failure[0] && migrate(database, version))
        return true;
    error_add(error, "cannot use the database %s: %s. To start without its grants and history, move it away",
              path, database->failure);
    database_close(database);
    return false;
}

void database_close(struct database *database)
{
    for (size_t i = 0; i < COUNT_OF(database->statements); i++)
        sqlite3_finalize(database->statements[i].prepared);
    sqlite3_close(database->handle);
    *database = (struct database){0};
}

bool database_back_up(const char *path, const char *to, struct error *error)
{
    struct database source = {0};
    int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_add(error, "cannot make %s: %s", to, strerror(errno));
    check(&source, sqlite3_open_v2(path, &source.handle, SQLITE_OPEN_READWRITE, NULL));
    check(&source, sqlite3_busy_timeout(source.handle, 10 * BUSY_TIMEOUT_MS));
    database_run(&source, "VACUUM INTO :file", json_pack("{so}", "file", json_string_nocheck(to)));
    if (!source.failure[0] && fsync(fd) != 0)
        fail(&source, strerror(errno));
    close(fd);
    bool is_done = !source.failure[0] || error_add(error, "cannot back up %s: %s", path, source.failure);
    if (!is_done)
        unlink(to);
    database_close(&source);
    return is_done;
}

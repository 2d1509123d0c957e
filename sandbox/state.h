/*
 * The state folder: a record for each sandbox, the logs, the kept homes, and one file of locks.
 * docs/sandboxes.md describes it. Each function here says why it fails.
 */
#pragma once

#include "base/string_list.h"
#include "system/lines.h"

#define STATE_FORMAT_VERSION 1
#define SANDBOX_NAME_MAX 63

/* Makes the folders, and must come before the rest. */
MUST_USE bool state_open(void);

/* These are canonical. */
const char *state_folder(void);
const char *state_socket_folder(void);
const char *state_workspace_folder(void);

/* The folders that no sandbox may see, each with what it is: {path, words, path, words, ...}. */
struct string_list state_private_folders(void);

/* `what` is "a sandbox's name", say. */
MUST_USE bool state_check_name(const char *name, const char *what);

/* Waits for the right to change the sandbox of this name. Closing the result gives it up. -1 on failure. */
int state_lock_name(const char *name);

/* The same without waiting or words. */
int state_try_name(const char *name);

/* An instance is alive while any process holds this descriptor. No crash or reboot leaves it held. */
int state_lock_instance(const char *instance);
bool state_is_alive(const char *instance);
void state_await_end(const char *instance);

/* In order. */
struct string_list state_names(void);

/* `record` gets NULL if there is none. A record from a newer Postern is a failure. */
MUST_USE bool state_load(const char *name, json_t **record);

/* Replaces it in one step. */
bool state_save(const json_t *record);

/* Removes the record and its control socket. */
void state_forget(const json_t *record);

/* The record's status, or "dead" if its supervisor is gone. */
const char *state_status(const json_t *record);

/* Acts on many processes at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * A command's watcher and all its processes carry the command's number as a mark. They cannot change it, so
 * the command can be ended whatever it has done to its session, its group or its parents.
 */
bool processes_mark_watcher(uint64_t number);

/* In the watcher's child, before the command runs. */
bool processes_mark_command(uint64_t number);

/* The watcher tells PID 1 that its command has finished, with this signal and the number as its value. */
#define PROCESSES_FINISHED_SIGNAL SIGRTMIN

/* The rest is for PID 1. */
void processes_note_finished(uint64_t number);

/* Whether the command has finished in order. Processes that it has left in the background do not count. */
bool processes_has_finished(uint64_t number);

/* Sends SIGTERM to all with this mark, but the watcher, which would pass it on once more. Returns to how
 * many. */
long processes_terminate_marked(uint64_t number);

/* The same for all whose mark is not spared, or that have none. */
long processes_terminate_others(bool (*is_spared)(uint64_t number));

/* Zombies do not count. */
bool processes_has_marked(uint64_t number);
bool processes_are_any_alive(void);

/* Kills all processes with this mark. Returns how many were alive, or -1 if it cannot look. */
long processes_end_marked(uint64_t number, bool are_all_stopped);

/* Once all have been sent SIGSTOP twice: kills those that have been continued since. */
void processes_end_woken(void);

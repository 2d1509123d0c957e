/* The operator's terminal while a command has it. Postern speaks there only where it spoils no drawing. */
#pragma once

#include "base/string_list.h"
#include "sandbox/terminal/guardian.h"

#include <sys/ioctl.h>

#define CONSOLE_KEY ']'
#define CONSOLE_KEY_NAME "Ctrl-]"

struct console {
    struct guardian guardian;
    struct screen *screen;
    struct winsize recorded_size; /* of the screen's record; 0 once the size has changed */
    uint64_t cursor_moved_at;
    struct string_list held; /* notices */
    char alert[512];         /* empty while nothing needs the operator */
    bool is_alert_new;
    bool is_title_due;
};

/* Whether this process is in the foreground of a terminal that all its standard streams lead to. */
bool console_is_available(void);

/* Makes the terminal raw. */
void console_open(struct console *console);

/* Restores it, and gives the notices that were held. */
void console_close(struct console *console);

/* Follows the command's output, which the caller writes. */
void console_follow(struct console *console, struct slice output);

/* It is shown once the command does not draw. */
void console_notice(struct console *console, const char *text);

/* The same for one that is of use only now, and so is dropped if the command draws. */
void console_aside(struct console *console, const char *text);

/* Rings, sets the title and sends a notification. An empty text takes the title back. */
void console_alert(struct console *console, const char *text);

/* Writes what is due. Call it only when all output that it has followed has been written. */
void console_flush(struct console *console);

/* Gives Postern a clear screen, which reads lines. Escape, Ctrl-C and CONSOLE_KEY end a line too. */
void console_borrow(struct console *console);

/* Returns whether the screen is whole again. If not, the command must be made to draw it. */
MUST_USE bool console_give_back(struct console *console);

/* Restores the terminal, and stops this process's group until `fg`. False if it is to end instead, as by
 * `kill %1`. */
MUST_USE bool console_suspend(struct console *console);

/* After that. Returns as console_give_back does. */
MUST_USE bool console_resume(struct console *console);

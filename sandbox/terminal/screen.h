/*
 * Follows what a command writes to the terminal, as far as Postern must know it: whether the command is
 * drawing, which modes it has set, and how to draw its screen again. It changes no byte, and emulates no
 * cells.
 */
#pragma once

#include "base/writer.h"

#define SCREEN_SEQUENCE_MAX 160
#define SCREEN_RECORD_MAX MIB

enum screen_state {
    SCREEN_TEXT,
    SCREEN_ESCAPE,
    SCREEN_CONTROL, /* CSI */
    SCREEN_STRING,  /* OSC, DCS and the like */
    SCREEN_STRING_ESCAPE,
};

struct screen_setting {
    char sequence[24]; /* that made it; empty while it has its usual value */
};

/* All zeros to start with, but for the record. */
struct screen {
    enum screen_state state;
    char sequence[SCREEN_SEQUENCE_MAX]; /* the start of the one that is being read */
    size_t sequence_length;
    unsigned utf8_left;
    bool is_in_a_line;
    bool has_returned; /* to the start of a line that has text */

    uint32_t changed_modes;  /* a bit for each of the known DEC modes */
    unsigned alternate_mode; /* that switched to the alternate screen; 0 on the main one */
    struct screen_setting settings[7];
    struct {
        unsigned depth;
        unsigned flags;
    } keyboard[2];                            /* kitty's protocol, on the main and on the alternate screen */
    char attributes[2 * SCREEN_SEQUENCE_MAX]; /* the latest SGR sequences since a reset */

    /* What has drawn the alternate screen since it was last cleared, without queries. It may have no room. */
    struct writer record;

    /* Events, which the caller clears. */
    bool has_moved_cursor;
    bool has_left_a_prompt;
    bool has_set_title;
    bool has_stopped; /* see INIT_STOPPED_MARK */
};

void screen_feed(struct screen *screen, struct slice bytes);

/* Whether a sequence of Postern's own can be written now without breaking one of the command's. */
bool screen_is_between_sequences(const struct screen *screen);

/* Whether it has a mode that only a program sets which draws. */
bool screen_has_drawing_mode(const struct screen *screen);

/* Both write nothing for a command that has set nothing. They leave the choice of screen alone. */
void screen_write_undoing(const struct screen *screen, struct writer *output);
void screen_write_redoing(const struct screen *screen, struct writer *output);

/* Undoes all, and returns to the main screen. */
void screen_write_leaving(const struct screen *screen, struct writer *output);

/*
 * An index of one audit log, so that Activity need not parse it again. It is a cache: a series of blocks,
 * each for a stretch of the log. A block has each distinct kind of record once, and a row of 16 bytes for
 * each record.
 */
#pragma once

#include "audit/entry.h"
#include "base/json.h"

#define LOG_INDEX_VERSION 1

struct log_index_row {
    int64_t time_ms;
    uint32_t offset; /* of its line, from the block's start */
    uint32_t kind;
};

struct log_index_block {
    uint64_t start;     /* in the log */
    struct slice kinds; /* take them one by one with log_index_next_kind */
    uint32_t kind_count;
    const struct log_index_row *rows;
    uint32_t row_count;
};

/* Set what stands before `unread`, and leave the rest zero. It can serve many logs. */
struct log_index_scan {
    const char *folder; /* of the indexes */
    int64_t since_ms;
    int64_t until_ms;
    void (*take_block)(struct log_index_scan *scan,
                       const struct log_index_block *block); /* those of that period */
    bool (*is_out_of_time)(struct log_index_scan *scan);     /* then only what is indexed already is taken */
    json_t *used; /* gets the name of each index as a key; may be NULL */

    uint64_t unread; /* lines that are no records, and files that cannot be read */
    uint64_t bytes;
    uint64_t bytes_left; /* for lack of time */
};

/* Extends the log's index, and hands over its blocks. The log may be compressed. */
void log_index_scan(struct log_index_scan *scan, const char *path);

struct log_index_kind {
    struct slice text;
    uint32_t hash; /* of the text */
};

struct log_index_kind log_index_next_kind(struct slice *kinds);

/* An entry with the fields that records of one kind share. */
void log_index_read_kind(struct slice text, struct audit_entry *entry);

/* The record whose line starts at this offset, or NULL. */
json_t *log_index_read_record(const char *path, uint64_t offset);

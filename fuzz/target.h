/*
 * What every target has: libFuzzer's entry point, a way to state a property, and ways to take its input
 * apart.
 */
#pragma once

#include "base/slice.h"

/* Each target defines this. */
void target_run(struct slice input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define HOLDS(property) ((property) ? (void)0 : target_fail(#property, __FILE__, __LINE__))
_Noreturn void target_fail(const char *property, const char *file, int line);

/* 0 once the input is spent. */
uint8_t target_take_byte(struct slice *input);

/* Takes what stands before a line of four dashes, and that line. Seeds thus stay readable. */
struct slice target_take_part(struct slice *input);

/* Takes the next piece of a stream. The input's own hash is the seed, so any place can be a split. */
struct slice target_take_piece(struct slice *stream, uint32_t *seed);

bool target_is_same(struct slice one, struct slice other);
bool target_contains(struct slice text, const char *part);

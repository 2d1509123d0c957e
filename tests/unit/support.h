/* What the unit tests share: rows of a table, and seeded random input. */
#pragma once

#include "policy/hostname.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* A literal that may hold NULs, as an initialiser. */
/* clang-format off */
#define BYTES(literal) {literal, sizeof(literal) - 1}
/* clang-format on */

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Fails the test, and shows the input for which the condition does not hold. */
#define CHECK(condition, input) ((condition) ? (void)0 : check_failed(#condition, input, __LINE__))
_Noreturn void check_failed(const char *condition, struct slice input, int line);

/* Each property test seeds first, so that it fails the same way every time. */
void random_seed(uint64_t seed);
size_t random_below(size_t bound);

/* Up to `most` bytes from the alphabet, valid until the next call. */
struct slice random_text(const char *alphabet, size_t most);

/* The sample with a few bytes changed, added or dropped, valid until the next call. */
struct slice random_mutation(struct slice sample);

struct hostname name_of(const char *text);
bool contains(struct slice text, const char *part);
bool is_same(struct slice one, struct slice other);

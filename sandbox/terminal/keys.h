/* Recognizes a key with Ctrl, however the command has told the terminal to report it. */
#pragma once

#include "base/slice.h"

/*
 * Whether the bytes of one read are exactly Ctrl and this key. The same bytes within pasted text, or within
 * the terminal's reply to a query, are no key.
 */
bool keys_is_control(struct slice bytes, char key);

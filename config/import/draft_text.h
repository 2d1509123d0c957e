/* Writes a draft as a policy file, with its notes as comments. */
#pragma once

#include "config/import/draft.h"

/* `origin` says what it was made from. The caller frees the text. NULL when memory runs out. */
char *draft_text(const struct draft *draft, const char *origin);

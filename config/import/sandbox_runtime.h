/* The settings of sandbox-runtime. Its wildcard is Postern's, and its denials win as Postern's do. */
#pragma once

#include "config/import/draft.h"

void sandbox_runtime_read(const struct node *root, struct draft *draft);

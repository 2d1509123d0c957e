/*
 * An egress ACL of Smokescreen. Its wildcard is Postern's. It has a rule for each role, and decides by that
 * rule's names, then by the global deny list, then by the global allow list.
 */
#pragma once

#include "config/import/draft.h"

/* Takes the rule of the draft's role; without one, the default rule, or else the only one. */
void smokescreen_read(const struct node *root, struct draft *draft);

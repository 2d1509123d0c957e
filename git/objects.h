/* Copies what a repository stores by its hash: loose objects, packs, and the objects of Git LFS. */
#pragma once

#include "git/folder.h"

/*
 * Each copies the files that `to` lacks, and never replaces or removes one. After success, `to` has every
 * object that `from` had at the call, even if git was repacking them.
 */
MUST_USE bool git_objects_copy(struct git_folder from, struct git_folder to);
MUST_USE bool git_objects_copy_large(struct git_folder from, struct git_folder to);

/* NSS opens no database that it cannot write, so Chromium needs a copy of the one that the launcher has made.
 */
#pragma once

/* Does nothing in a sandbox without one. */
void nss_copy_to_home(void);

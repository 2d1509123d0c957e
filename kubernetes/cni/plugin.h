#pragma once

#define PLUGIN_TYPE "postern-cni"

/* By this the runtime hands over the pod's annotations, so the plugin needs no right in the cluster. */
#define PLUGIN_CAPABILITY "io.kubernetes.cri.pod-annotations"

/* One call of the CNI protocol, on standard input and output. Returns the exit status. */
int plugin_run(const char *command);

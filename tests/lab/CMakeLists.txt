# The sidecar's own code, linked so that a test can fail its allocations and set its clocks. It is never installed.
add_executable(lab-sidecar faults.c ${PROJECT_SOURCE_DIR}/proxy/main.c)
target_link_libraries(lab-sidecar PRIVATE proxy)
target_link_options(lab-sidecar PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=clock_gettime)

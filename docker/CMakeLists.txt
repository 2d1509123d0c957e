add_library(docker STATIC
    backend.c containers.c engine.c execute.c host.c image.c networks.c sweep.c)
target_link_libraries(docker PUBLIC sandbox)

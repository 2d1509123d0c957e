add_library(docker STATIC
    archive.c backend.c containers.c engine.c execute.c host.c image.c networks.c recipe.c sweep.c)
target_link_libraries(docker PUBLIC sandbox)

add_subdirectory(deerflow)

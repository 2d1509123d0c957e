add_subdirectory(init)

file(GLOB sources CONFIGURE_DEPENDS *.c local/*.c supervisor/*.c)
add_library(sandbox STATIC ${sources} init/connect.c)
target_link_libraries(sandbox PUBLIC approval_client)

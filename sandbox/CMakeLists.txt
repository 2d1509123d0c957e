add_subdirectory(init)

file(GLOB sources CONFIGURE_DEPENDS *.c local/*.c supervisor/*.c)
add_library(sandbox STATIC ${sources} init/connect.c)
target_link_libraries(sandbox PUBLIC approval_client)
target_compile_definitions(sandbox PRIVATE
    POSTERN_SIDECAR_IS_STATIC=$<BOOL:$<TARGET_PROPERTY:postern-proxy,POSTERN_LINK_STATIC>>)

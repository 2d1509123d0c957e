foreach(program floor load origin)
    add_executable(bench-${program} ${program}.c)
    target_link_libraries(bench-${program} PRIVATE postern_strict -pthread)
endforeach()

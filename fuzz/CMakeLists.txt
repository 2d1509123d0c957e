# With POSTERN_FUZZ each target is a libFuzzer program. Otherwise it replays its seeds, as a test.

function(add_fuzz_target name)
    cmake_parse_arguments(PARSE_ARGV 1 target "" "" "SOURCES;LIBRARIES")
    add_executable(fuzz-${name} ${name}.c ${target_SOURCES})
    target_link_libraries(fuzz-${name} PRIVATE ${target_LIBRARIES} fuzz_entry)
    if(POSTERN_FUZZ)
        target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_test(NAME seeds_of_${name} COMMAND fuzz-${name} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
    endif()
endfunction()

add_library(fuzz_entry OBJECT target.c $<$<NOT:$<BOOL:${POSTERN_FUZZ}>>:replay.c>)
target_link_libraries(fuzz_entry PUBLIC policy)

foreach(name names addresses policy_file grants)
    add_fuzz_target(${name})
endforeach()
if(POSTERN_POLICY_ONLY)
    return()
endif()

add_library(fuzz_support STATIC heads.c scratch.c witness.c)
target_link_libraries(fuzz_support PUBLIC audit gateway proxy PRIVATE lib::llhttp lib::ssl)

foreach(name request response client_hello gateway_answers gateway_calls)
    add_fuzz_target(${name} LIBRARIES fuzz_support)
endforeach()
add_fuzz_target(audit LIBRARIES audit lib::zlib)
add_fuzz_target(mcp LIBRARIES mcp_messages)
add_fuzz_target(connection SOURCES world.c LIBRARIES fuzz_support)
target_link_options(fuzz-connection PRIVATE LINKER:--wrap=dns_client_ask,--wrap=socket,--wrap=connect,--wrap=recv)

add_folder_library(launcher surroundings trust)

# profiles.c has the assembler read the profiles, which no compiler reports as dependencies.
file(GLOB profiles CONFIGURE_DEPENDS profiles/*)
set_source_files_properties(profiles.c PROPERTIES
    OBJECT_DEPENDS "${profiles}" INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/profiles)

# The archive of libpsl must stand before that of libidn2, which the others bring.
target_link_libraries(launcher PUBLIC lib::psl docker sandbox tls PRIVATE lib::sqlite)

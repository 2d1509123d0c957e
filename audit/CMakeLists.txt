add_library(audit STATIC entry.c filter.c log_reader.c moment.c source.c tally.c)
target_link_libraries(audit PUBLIC common PRIVATE lib::zlib)

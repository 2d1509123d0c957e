add_folder_library(base)
target_link_libraries(base PUBLIC postern_strict lib::jansson PRIVATE lib::idn2 lib::crypto)

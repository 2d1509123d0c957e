add_folder_library(policy)
target_link_libraries(policy PUBLIC base PRIVATE lib::idn2)

add_folder_library(launcher trust)
# The archive of libpsl must stand before that of libidn2, which the others bring.
target_link_libraries(launcher PUBLIC lib::psl docker sandbox tls PRIVATE lib::sqlite)

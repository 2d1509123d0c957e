add_executable(postern-deerflow calls.c cards.c control.c link.c main.c requests.c server.c setup.c)
target_link_libraries(postern-deerflow PRIVATE sandbox)
link_statically_if_possible(postern-deerflow)
move_symbols_aside(postern-deerflow)

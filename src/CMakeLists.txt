# In the order in which they use each other.
foreach(folder base model binary kernel prologue)
    add_subdirectory(${folder})
endforeach()

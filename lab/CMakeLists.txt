foreach(folder scenario local sim sweep)
  add_subdirectory(${folder})
endforeach()

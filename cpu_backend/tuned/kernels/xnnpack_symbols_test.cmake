# Fails unless PROGRAM exports every function of pthreadpool that LIBRARY, which is XNNPACK, imports.
# Any other would be pthreadpool's own, and be handed a pool that is not one.
function(list_symbols result file kind)
  execute_process(COMMAND ${NM} --dynamic ${kind} ${file} OUTPUT_VARIABLE table
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " pthreadpool_[a-z0-9_]+" symbols "${table}")
  if(NOT symbols)
    message(FATAL_ERROR "nm ${kind} finds nothing of pthreadpool in ${file}")
  endif()
  set(${result} ${symbols} PARENT_SCOPE)
endfunction()

list_symbols(missing ${LIBRARY} --undefined-only)
list_symbols(defined ${PROGRAM} --defined-only)
list(REMOVE_ITEM missing ${defined})
if(missing)
  message(FATAL_ERROR "xnnpack_threads.cc must define${missing}")
endif()

/* Worker, in cpu_backend/tuned/runtime/team.cc. Thread 0 is a team, and thread 1 a worker. The
 * worker sees the loop that it was offered, and leaves it before the team goes on. The team sees its
 * results, and is never left asleep. An offer that is not taken back wakes the worker. */
#define PLACES 4
#define STATE 0
#define ASLEEP 1
#define LOOP 2
#define RESULT 3
#define LOOPS 3
#include "memory.pml"

#define FREE 0
#define CLAIMED 1
#define OFFERED 2
#define WORKING 3
#define DONE 4

byte living; /* The loop that is on the team's stack. */

proctype Team() {
  byte loop, seen;
  for (loop : 1 .. LOOPS) {
    compare_exchange(0, STATE, FREE, CLAIMED, seen);
    assert(seen == FREE);
    living = loop;
    store(0, LOOP, loop);
#if defined(FLAW_RELAXED_OFFER)
    store(0, STATE, OFFERED);
    d_step { commit(0, STATE) };
#elif defined(FLAW_RELEASED_OFFER)
    store_release(0, STATE, OFFERED);
#else
    store_sc(0, STATE, OFFERED);
#endif
    load_sc(0, ASLEEP, seen);
    if
    :: seen -> compare_exchange(0, ASLEEP, 1, 0, seen);
       if
       :: seen -> futex_wake(0)
       :: else
       fi
    :: else
    fi;

    /* Its own part of the loop is short, or lasts until the worker has come. */
    if
    :: skip
    :: skip; memory[STATE] > OFFERED
    fi;

    compare_exchange(0, STATE, OFFERED, FREE, seen);
    if
    :: seen != OFFERED ->
       do
       ::
#if defined(FLAW_RELAXED_WAIT)
          load(0, STATE, seen);
#else
          load_sc(0, STATE, seen);
#endif
          if
          :: seen == DONE -> break
          :: seen != DONE -> futex_wait(0, STATE, WORKING)
          :: seen != DONE
          fi
       od;
       load(0, RESULT, seen);
       assert(seen == loop);
       store_sc(0, STATE, FREE)
    :: else
    fi;
    living = 0
  }
}

proctype Worker() {
  byte seen;
  do
  :: compare_exchange(1, STATE, OFFERED, WORKING, seen);
     if
     :: seen == OFFERED ->
        load(1, LOOP, seen);
        assert(seen == living);
        store(1, RESULT, seen);
#if defined(FLAW_RELAXED_DONE)
        store(1, STATE, DONE);
#else
        store_sc(1, STATE, DONE);
#endif
        futex_wake(1)
     :: else
     fi
  :: store_sc(1, ASLEEP, 1);
     load_sc(1, STATE, seen);
     if
     :: seen != OFFERED ->
        d_step { barrier(1); sleeping[1] = (memory[ASLEEP] == 1) };
end:    !sleeping[1]
     :: else
     fi;
     store_sc(1, ASLEEP, 0)
  od
}

init {
  byte p;
  atomic { start_buffers(p); run Team(); run Worker() }
}

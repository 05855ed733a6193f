/* core/ipc/mailbox.cc. Each message is read whole, and no wake-up is lost: nobody here has a
 * timeout. Side 0 is the caller. */
#define PLACES 6
#define SEQUENCE(side) (side)
#define ASLEEP(side) (2 + (side))
#define AREA(side) (4 + (side))
#define CALLS 3
#include "memory.pml"

inline Send(me, number) {
  store(me, AREA(me), number);
#if defined(FLAW_RELAXED_SEQUENCE)
  store(me, SEQUENCE(me), number);
  d_step { commit(me, SEQUENCE(me)) };
#elif defined(FLAW_RELEASED_SEQUENCE)
  store_release(me, SEQUENCE(me), number);
#else
  store_sc(me, SEQUENCE(me), number);
#endif
  load_sc(me, ASLEEP(1 - me), seen);
  if
  :: seen -> futex_wake(me)
  :: else
  fi
}

inline Receive(me, number) {
  do
  :: load_sc(me, SEQUENCE(1 - me), seen);
     if
     :: seen == number -> break
     :: else
     fi
  :: store_sc(me, ASLEEP(me), 1);
     load_sc(me, SEQUENCE(1 - me), seen);
     if
     :: seen != number -> futex_wait(me, SEQUENCE(1 - me), number - 1)
     :: else
     fi;
     store(me, ASLEEP(me), 0)
  od;
  assert(memory[SEQUENCE(1 - me)] == number);
  load(me, AREA(1 - me), seen);
  assert(seen == number)
}

proctype Side(byte me) {
  byte call, seen;
  for (call : 1 .. CALLS) {
    if
    :: me == 0 -> Send(me, call); Receive(me, call)
    :: else -> Receive(me, call); Send(me, call)
    fi
  }
}

init {
  byte p;
  atomic { start_buffers(p); run Side(0); run Side(1) }
}

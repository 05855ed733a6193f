/* A weak memory for two threads, after Armv8's rules for C++'s atomics. A store waits in its
 * thread's buffer, and reaches memory at any later moment, in any order with the thread's others.
 *
 *   store          Plain or relaxed.
 *   store_release  Everything earlier is in memory first. It may itself be late.
 *   store_sc       The same, and it is in memory before the thread's next load_sc.
 *   load           Plain or relaxed. It may give any value that memory has had since the thread
 *                  last acquired, or last read that place.
 *   load_acquire   Gives what memory has, and no later load gives anything older.
 *   load_sc        The same, after the thread's store_sc.
 *
 * A system call that sleeps or wakes is a full barrier. Values are below 8. Define PLACES first. */
byte memory[PLACES];

typedef View {
  bool waiting[PLACES];
  bool ordered[PLACES];
  byte value[PLACES];
  byte may_read[PLACES] = 1; /* A bit for each value. */
};
View view[2];
hidden byte place;

inline commit(t, p) {
  if
  :: view[t].waiting[p] ->
     memory[p] = view[t].value[p];
     view[t].may_read[p] = 1 << memory[p];
     view[1 - t].may_read[p] = view[1 - t].may_read[p] | (1 << memory[p]);
     view[t].waiting[p] = false;
     view[t].ordered[p] = false;
     view[t].value[p] = 0
  :: else
  fi
}

inline drain(t) { for (place : 0 .. PLACES - 1) { commit(t, place) } }
inline catch_up(t) { for (place : 0 .. PLACES - 1) { view[t].may_read[place] = 1 << memory[place] } }
inline barrier(t) { drain(t); catch_up(t); skip }

inline store(t, p, v) { d_step { commit(t, p); view[t].waiting[p] = true; view[t].value[p] = v } }
inline store_release(t, p, v) { d_step { drain(t); view[t].waiting[p] = true; view[t].value[p] = v } }
inline store_sc(t, p, v) {
  d_step { drain(t); view[t].waiting[p] = true; view[t].value[p] = v; view[t].ordered[p] = true }
}

#define NEWEST(t, p) (view[t].waiting[p] -> view[t].value[p] : memory[p])
inline load(t, p, into) {
  atomic {
    select (into : 0 .. 7);
    into = (view[t].waiting[p] || !(view[t].may_read[p] & (1 << into)) -> NEWEST(t, p) : into);
    view[t].may_read[p] = (into == memory[p] -> 1 << into : view[t].may_read[p])
  }
}
inline load_acquire(t, p, into) { d_step { catch_up(t); into = NEWEST(t, p) } }
inline load_sc(t, p, into) {
  d_step {
    for (place : 0 .. PLACES - 1) {
      if
      :: view[t].ordered[place] -> commit(t, place)
      :: else
      fi
    };
    catch_up(t);
    into = NEWEST(t, p)
  }
}
/* Sequentially consistent. `found` is what was there. */
inline compare_exchange(t, p, expected, desired, found) {
  d_step {
    barrier(t);
    found = memory[p];
    view[t].waiting[p] = (found == expected);
    view[t].value[p] = (found == expected -> desired : 0);
    commit(t, p)
  }
}

bool sleeping[2];
inline futex_wait(t, p, expected) {
  d_step { barrier(t); sleeping[t] = (memory[p] == expected) };
  !sleeping[t]
}
inline futex_wake(t) { d_step { barrier(t); sleeping[1 - t] = false } }

proctype Buffer(byte t; byte p) {
end:
  do
  :: d_step { view[t].waiting[p] -> commit(t, p) }
  od
}

inline start_buffers(p) {
  for (p : 0 .. PLACES - 1) { run Buffer(0, p); run Buffer(1, p) }
}

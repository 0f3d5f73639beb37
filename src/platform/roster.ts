interface Seat<Member> {
  member: Member;
  index: number;
}

/**
 * The calls or requests that are under way, in no order. A `Set` would do, but V8 links each table
 * that a busy one outgrows to the next. Once one of those is old, the garbage collector promotes
 * every later member with all that it refers to, which costs a third of a quick call's time.
 */
export class Roster<Member> {
  readonly #seats: Seat<Member>[] = [];

  get size(): number {
    return this.#seats.length;
  }

  /** A copy, so members may join and leave while it is walked. */
  get members(): Member[] {
    return this.#seats.map(({ member }) => member);
  }

  /** Returns the function that takes `member` off again. Calling that twice does no harm. */
  add(member: Member): () => void {
    const seats = this.#seats;
    const seat = { member, index: seats.length };
    seats.push(seat);
    return () => {
      if (seats[seat.index] !== seat) return;
      const last = seats.pop()!;
      if (last !== seat) seats[last.index = seat.index] = last;
    };
  }
}

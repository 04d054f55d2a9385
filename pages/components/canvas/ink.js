// The strokes on one canvas, and the sending of them.
const LEAST_MOVE = 2; // In the pixels that are read. Closer points add nothing.
const BUSY_MS = 120; // A slower answer means a busy server, which is then given a rest.
const LONGEST_REST_MS = 2000;

// One request is on its way at a time, and carries the newest strokes. A busy server thins the frames.
export class Ink {
  strokes = [];
  down = false;
  stamp = "";
  answered = ""; // The stamp of the strokes whose answer is on the page.
  isSending = false;
  restUntil = 0;
  send = null; // Set while a page follows this canvas. It resolves to whether the server answered.

  constructor(name) {
    this.name = `digit-lab-ink-${name}`;
    try {
      Object.assign(this, JSON.parse(sessionStorage.getItem(this.name)));
    } catch {} // With storage blocked, a reload starts on a blank canvas.
  }

  get message() {
    return { stamp: this.stamp, strokes: this.strokes, down: this.down };
  }

  begin(point) {
    this.strokes.push([point]);
    this.down = true;
    this.changed();
  }

  extend(point) {
    const points = this.strokes.at(-1), [x, y] = points.at(-1);
    if (Math.hypot(point[0] - x, point[1] - y) < LEAST_MOVE) return;
    points.push(point);
    this.changed();
  }

  // After a lift, an undo or a clear. This goes at once, however busy the server is.
  settle(strokes = this.strokes) {
    Object.assign(this, { strokes, down: false });
    this.changed();
    try {
      sessionStorage.setItem(this.name, JSON.stringify({ strokes, stamp: this.stamp }));
    } catch {}
  }

  changed() {
    this.stamp = Math.random().toString(36).slice(2);
    this.sendIfDue();
  }

  async sendIfDue() {
    clearTimeout(this.timer);
    if (!this.send || this.isSending || this.stamp === this.answered || (this.down && !this.followsMoves)) return;
    const startedAt = performance.now();
    if (this.down && startedAt < this.restUntil) return void (this.timer = setTimeout(() => this.sendIfDue(), this.restUntil - startedAt));
    this.isSending = true;
    const isAnswered = await this.send().finally(() => (this.isSending = false));
    const tookMs = Math.max(performance.now() - startedAt, isAnswered ? 0 : BUSY_MS);
    this.restUntil = performance.now() + (tookMs >= BUSY_MS ? Math.min(3 * tookMs, LONGEST_REST_MS) : 0);
    this.sendIfDue();
  }
}

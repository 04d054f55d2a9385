// The frames so far, the place among them, and the asking for more. One request is out at a time,
// so a busy server slows the film and no queue builds up.
import { blend, textOf, unpack } from "./frames.js";

const STARTS_AGAIN = ["data", "noise", "points", "inputs", "layers", "activation", "seed"];
const AHEAD_SECONDS = 1; // With less than this left to play, the next chunk is asked for.
const QUICK_FRAMES = 6; // The first chunk after a change is short, so that it comes at once.
const LATE_MS = 3000;
const UNWATCHED_EPOCHS = 200; // Until someone touches it, it rests here and costs the server nothing.
const LONGEST_TICK = 0.25; // In seconds. A tab that comes back into view does not leap ahead.

const playsByItself = () => !matchMedia("(prefers-reduced-motion: reduce)").matches;
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

// Module state outlives a Player, so points that a link on another page replaces can be restored too.
const undoStack = []; // Each entry holds the previous values of the settings that one change replaced.
let lastSetup = null;

export class Player {
  frames = [];
  position = 0; // A fractional index into the frames.
  furthest = 0;
  playing = playsByItself();
  touched = false;
  ending = null; // Why no frame follows the last: "finished", "diverged" or "empty".
  problem = "";

  constructor(catalogue, setup, send) {
    Object.assign(this, { catalogue, send });
    this.#assignSetup(setup);
    this.#replace({});
  }

  get frame() { return this.frames[Math.floor(this.position)]; }
  get canUndo() { return undoStack.length > 0; }
  get atEnd() { return this.position >= this.frames.length - 1; }
  get isLate() { return this.out && performance.now() - this.out.sent > LATE_MS; }
  get moving() {
    const rests = !this.touched && this.frame?.epoch >= UNWATCHED_EPOCHS;
    return this.playing && !rests && !(this.atEnd && this.ending) && !this.problem;
  }

  open(setup) {
    if (same(setup, this.setup)) return;
    this.#assignSetup(setup);
    Object.assign(this, { touched: false, playing: this.playing || playsByItself() });
    this.#replace({});
  }

  // For a lesson, in which a prediction comes first.
  waitAtStart(setup) {
    this.#assignSetup(setup);
    this.playing = false;
    this.restart();
  }

  // A new rate or a new point acts from this moment on. A new network or dataset starts again.
  change(changes) {
    const changed = Object.keys(changes).filter((name) => !same(changes[name], this.setup[name]));
    if (!changed.length) return;
    const isSpent = this.atEnd && ["finished", "diverged"].includes(this.ending);
    this.#assignSetup({ ...this.setup, ...changes });
    if (isSpent || this.#isRestarting || changed.some((name) => STARTS_AGAIN.includes(name))) return this.restart();
    this.touched = true;
    this.#replace(this.#from(this.#branch(), changed.includes("optimiser")));
  }

  undo() {
    const previous = undoStack.pop();
    lastSetup = { ...this.setup, ...previous }; // Keeps the undo itself off undoStack.
    this.change(previous);
  }

  restart() {
    this.touched = true;
    this.#replace({});
  }

  setParameters(valuesByPlace) {
    if (this.#isRestarting) return;
    this.pause();
    const frame = this.#branch();
    Object.assign(frame.state, valuesByPlace);
    this.#replace(this.#from(frame, true));
  }

  toggle() {
    if (this.moving) return this.pause();
    Object.assign(this, { playing: true, touched: true, changed: true });
    if (this.problem || (this.atEnd && this.ending)) this.restart();
  }

  pause() {
    this.seek(this.position);
  }

  seek(position) {
    this.playing = false;
    this.position = Math.max(0, Math.min(Math.floor(position), this.frames.length - 1));
    Object.assign(this, { furthest: Math.max(Math.floor(this.furthest), this.position), touched: true, changed: true });
  }

  // Exactly one epoch, even where the frames computed ahead take several at a time.
  step() {
    if (!this.frames.length) return;
    this.pause();
    if (this.frames[this.position + 1]?.epoch === this.frame.epoch + 1) return this.seek(this.position + 1);
    if (this.#isRestarting || (this.atEnd && this.ending)) return;
    const steps = (this.#latest?.steps ?? 0) + 1; // Clicks can come faster than answers.
    this.#replace({ ...this.#from(this.#branch()), single_epochs: true, frames: Math.min(steps + QUICK_FRAMES, this.catalogue.most.frames) }, steps);
  }

  advance(seconds) {
    if (!this.moving || !this.frames.length || this.#latest?.replaces) return;
    const ahead = this.frames.slice(Math.floor(this.position) + 1);
    const left = ahead.reduce((sum, frame) => sum + frame.seconds, 0);
    if (left < AHEAD_SECONDS && !this.out && !this.ending) this.#send({ request: { setup: this.setup, ...this.#from(this.frames.at(-1)) } });
    if (!ahead.length) return;
    // Running short of frames, it slows down rather than stops.
    const pace = this.ending ? 1 : Math.min(1, (2 * left) / AHEAD_SECONDS);
    this.position = Math.min(this.position + (pace * Math.min(seconds, LONGEST_TICK)) / ahead[0].seconds, this.frames.length - 1);
    this.furthest = Math.max(this.furthest, this.position);
    this.changed = true;
  }

  async #receive(asked, { chunk, problem = "" }) {
    const frames = chunk ? await unpack(chunk, asked.request.setup, this.catalogue) : [];
    // If it was overtaken, its first frame still shows, so that a slider acts while it is dragged.
    const taken = !this.waiting ? frames : asked.replaces ? frames.slice(0, 1) : [];
    if (taken.length) {
      const earlier = this.frames.filter((frame) => frame.epoch < taken[0].epoch);
      const replaced = earlier.length ? this.frames[earlier.length] : null;
      if (replaced) Object.assign(taken[0], { path: replaced.path, seconds: replaced.seconds });
      // Weights that were set by hand meanwhile are newer than the answer's.
      if (this.waiting && asked.request.state) taken[0].state.set(this.frame.state.subarray(0, taken[0].scene.parameters));
      this.frames = [...earlier, ...taken];
      if (asked.replaces) this.position = this.furthest = Math.min(earlier.length + asked.steps, this.frames.length - 1);
      this.ending = this.waiting ? null : chunk.ending;
    }
    Object.assign(this, { out: null, problem, changed: true });
    if (this.waiting) this.#send(this.waiting);
    this.waiting = null;
  }

  moment() {
    const { frame } = this;
    const after = this.frames[Math.floor(this.position) + 1];
    const next = after?.training && frame.training ? after : frame; // Without points there is nothing to blend.
    const share = this.position % 1;
    const [state, scores, tiles] = ["state", "scores", "tiles"].map((part) => blend(frame[part], next[part], share));
    return { frame, next, share, scene: frame.scene, state, scores, tiles };
  }

  get #latest() { return this.waiting ?? this.out; }
  get #isRestarting() { return this.#latest && !this.#latest.request.state; }

  // Every assignment to this.setup goes through here, so every change of setup.own can be undone.
  #assignSetup(setup) {
    if (lastSetup && !same(lastSetup.own, setup.own)) {
      undoStack.push(Object.fromEntries(Object.entries(lastSetup).filter(([name, value]) => !same(value, setup[name]))));
    }
    this.setup = lastSetup = setup;
  }

  // Forget what was to come.
  #branch() {
    this.position = this.furthest = Math.floor(this.position);
    this.frames.length = this.position + 1;
    return this.frame;
  }

  #from({ epoch, state, reach, scene }, weightsOnly = false) {
    const forgets = weightsOnly || scene.setup.optimiser !== this.setup.optimiser;
    return { epoch, reach, state: textOf(forgets ? state.subarray(0, scene.parameters) : state) };
  }

  #replace(start, steps = 0) {
    const asked = { request: { setup: this.setup, frames: this.playing ? QUICK_FRAMES : 0, ...start }, replaces: true, steps };
    Object.assign(this, { ending: null, problem: "", changed: true });
    if (this.out) this.waiting = asked;
    else this.#send(asked);
  }

  async #send(asked) {
    asked.sent = performance.now();
    Object.assign(this, { out: asked, changed: true });
    this.#receive(asked, await this.send(asked.request));
  }
}

// An audio worklet that finds speech by its loudness. It posts "began", and at the pause the samples, at 16 kHz.

const RATE = 16000;
const FRAME = 320; // 20 ms; the lengths below are in frames
const [ONSET, ONSET_WINDOW] = [7, 12]; // so many loud ones among so many: a click or a knock is shorter
const LEAD_IN = 25;
const PAUSE = 30;
const LONGEST = 3000;
const NOISE_WINDOW = 150; // the quietest frame in it is the room's noise
const QUIETEST_SPEECH = 0.01;

class Ear extends AudioWorkletProcessor {
  frame = [];
  frames = [];
  levels = [];
  loud = [];
  quiet = null; // frames since the last loud one; null while nobody speaks
  sum = 0;
  count = 0;
  phase = 0;

  process([[samples]]) {
    for (const sample of samples ?? []) {
      this.sum += sample;
      this.count++;
      this.phase += RATE;
      if (this.phase < sampleRate) continue;
      for (; this.phase >= sampleRate; this.phase -= sampleRate) this.add(this.sum / this.count);
      this.sum = this.count = 0;
    }
    return true;
  }

  add(sample) {
    if (this.frame.push(sample) < FRAME) return;
    const level = Math.hypot(...this.frame) / Math.sqrt(FRAME);
    this.frames.push(this.frame);
    this.frame = [];
    this.levels = [...this.levels.slice(1 - NOISE_WINDOW), level];
    const isLoud = level > Math.max(QUIETEST_SPEECH, 3 * Math.min(...this.levels));
    if (this.quiet === null) this.awaitSpeech(isLoud);
    else this.awaitPause(isLoud);
  }

  awaitSpeech(isLoud) {
    this.frames = this.frames.slice(-LEAD_IN);
    this.loud = [...this.loud.slice(1 - ONSET_WINDOW), isLoud];
    if (this.loud.filter(Boolean).length < ONSET) return;
    this.quiet = 0;
    this.port.postMessage("began");
  }

  awaitPause(isLoud) {
    this.quiet = isLoud ? 0 : this.quiet + 1;
    if (this.quiet < PAUSE && this.frames.length < LONGEST) return;
    const samples = Int16Array.from(this.frames.flat(), (sample) => 32767 * Math.max(-1, Math.min(1, sample)));
    this.port.postMessage({ samples, rate: RATE, pauseMs: (1000 * this.quiet * FRAME) / RATE }, [samples.buffer]);
    [this.frames, this.loud, this.quiet] = [[], [], null];
  }
}

registerProcessor("ear", Ear);

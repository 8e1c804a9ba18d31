// Talk mode. Each utterance is one request, whose answer streams the reply's sentences with their sound.
// It marks "talk:speech-ended" and "talk:sentence" in the page's performance timeline.

import { request } from "/app/static/connection.js";
import { post, tell } from "/app/static/app/forms.js";

const IDLE_MS = 120_000; // without a word from either side, the microphone is let go
const button = document.getElementById("talk");
const status = Object.assign(document.createElement("p"), { id: "talking", hidden: true });
let talk = null;

class Talk {
  audio = new AudioContext(); // made during the tap, or a phone would keep it silent
  reply = null; // { sentences, isAwaited, dropped }, for the last words that were heard
  playing = null;
  isHearing = false;
  unheard = 0; // utterances on their way
  sending = Promise.resolve();

  async start() {
    this.show("starting");
    if (!(await post("/app/talk/start")) || talk !== this) return this.end();
    try {
      await this.audio.audioWorklet.addModule("/app/static/voice/ear.js");
      this.microphone = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true } });
    } catch {
      if (talk === this) tell(button.dataset.noMicrophone, true);
      return this.end();
    }
    if (talk !== this) return this.end();
    const ear = new AudioWorkletNode(this.audio, "ear", { channelCount: 1, channelCountMode: "explicit" });
    ear.port.onmessage = ({ data }) => (data === "began" ? this.began() : this.paused(data));
    this.audio.createMediaStreamSource(this.microphone).connect(ear).connect(this.audio.destination);
    this.microphone.getTracks()[0].onended = () => this.end();
    this.awake = navigator.wakeLock?.request().catch(() => null);
    this.update();
  }

  end() {
    for (const track of this.microphone?.getTracks() ?? []) track.stop();
    if (talk !== this) return;
    talk = null;
    clearTimeout(this.idle);
    this.reply?.dropped.abort();
    this.audio.close();
    this.awake?.then((lock) => lock?.release());
    status.hidden = true;
    button.ariaPressed = "false";
  }

  // The sentence stays in its queue: if the sound was only a cough, it is said again.
  began() {
    this.isHearing = true;
    if (this.playing) {
      this.playing.onended = null;
      this.playing.stop();
      this.playing = null;
    }
    this.update();
  }

  paused({ samples, rate, pauseMs }) {
    performance.mark("talk:speech-ended", { startTime: performance.now() - pauseMs });
    this.isHearing = false;
    this.unheard++;
    this.update();
    this.sending = this.sending.then(async () => {
      await this.send(wav(samples, rate)).catch(() => tell(button.dataset.unheard, true));
      this.unheard--;
      this.update();
    });
  }

  // Resolves once the words are in the chat, so that they arrive in order.
  async send(body) {
    const reply = { sentences: [], isAwaited: true, dropped: new AbortController() };
    const key = crypto.randomUUID().replaceAll("-", "");
    const response = await request(`/app/talk?key=${key}`, { method: "POST", body, signal: reply.dropped.signal });
    if (!response.ok) {
      const { error } = await response.json();
      return this.fail(error.message ?? error);
    }
    const events = eventsOf(response);
    const [, heard] = (await events.next()).value;
    if (!heard.text || talk !== this) return reply.dropped.abort();
    tell("");
    this.reply?.dropped.abort();
    this.reply = reply;
    this.receive(reply, events);
  }

  async receive(reply, events) {
    try {
      for await (const [name, data] of events) {
        if (name === "problem") return this.fail(data.text);
        const bytes = Uint8Array.from(atob(data.sound), (letter) => letter.charCodeAt(0));
        reply.sentences.push({ text: data.text, sound: await this.audio.decodeAudioData(bytes.buffer) });
        reply.isAwaited = false;
        this.update();
      }
    } catch {
      // It was dropped, or the connection was lost, which the page shows. The reply is in the chat.
    }
    reply.isAwaited = false;
    this.update();
  }

  fail(text) {
    tell(text, true);
    this.end();
  }

  update() {
    if (talk !== this) return;
    const sentences = this.reply?.sentences ?? [];
    if (sentences.length && !this.playing && !this.isHearing && !this.unheard) {
      this.playing = new AudioBufferSourceNode(this.audio, { buffer: sentences[0].sound });
      this.playing.onended = () => {
        sentences.shift();
        this.playing = null;
        this.update();
      };
      this.playing.connect(this.audio.destination);
      this.playing.start();
      performance.mark("talk:sentence", { detail: sentences[0].text });
    }
    if (this.isHearing) this.show("hearing");
    else if (this.playing) this.show("speaking");
    else this.show(this.unheard || this.reply?.isAwaited ? "thinking" : "listening");
  }

  show(state) {
    status.dataset.state = state;
    status.textContent = button.dataset[state];
    status.hidden = false;
    button.ariaPressed = "true";
    clearTimeout(this.idle);
    if (state === "listening") this.idle = setTimeout(() => this.end(), IDLE_MS);
  }
}

function wav(samples, rate) {
  const size = samples.byteLength;
  const format = [Uint32Array.of(16), Uint16Array.of(1, 1), Uint32Array.of(rate, 2 * rate), Uint16Array.of(2, 16)];
  const parts = ["RIFF", Uint32Array.of(36 + size), "WAVEfmt ", ...format, "data", Uint32Array.of(size), samples];
  return new Blob(parts, { type: "audio/wav" });
}

// An EventSource cannot post.
async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)/s);
      yield [name, JSON.parse(data)];
    }
  }
}

if (button) {
  // It is no live region: the microphone would hear a screen reader say it.
  button.form.prepend(status);
  button.addEventListener("click", () => (talk ? talk.end() : (talk = new Talk()).start()));
  document.addEventListener("visibilitychange", () => document.hidden && talk?.end());
}

// Runs on the audio thread, and hands the microphone's samples to the page in blocks of about 40 ms.

const BLOCK = 2048;
/** A microphone that is muted or unplugged may give no samples at all, and time must still pass. */
const SILENCE = new Float32Array(128);

class Capture extends AudioWorkletProcessor {
  block = new Float32Array(BLOCK);
  filled = 0;
  open = true;

  constructor() {
    super();
    this.port.onmessage = () => (this.open = false);
  }

  process([[samples = SILENCE]]) {
    this.block.set(samples, this.filled);
    this.filled = (this.filled + samples.length) % BLOCK;
    if (this.filled === 0) this.port.postMessage(this.block);
    return this.open;
  }
}

registerProcessor("capture", Capture);

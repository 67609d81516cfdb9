// Runs on the audio thread, and hands the microphone's samples to the page in blocks of about 40 ms.

const BLOCK = 2048;

class Capture extends AudioWorkletProcessor {
  block = new Float32Array(BLOCK);
  filled = 0;

  process([[samples]]) {
    if (!samples) return true;
    this.block.set(samples, this.filled);
    this.filled = (this.filled + samples.length) % BLOCK;
    if (this.filled === 0) this.port.postMessage(this.block);
    return true;
  }
}

registerProcessor("capture", Capture);

/** Recordings on their way to a verifier, which is what decodes them. */
import { base64 } from "@scure/base";

import { AudioError, InputError, TooLargeError } from "./errors.ts";

/** A file's content. */
export type Bytes = Blob | ArrayBuffer | Uint8Array;

const MAX_CLIPS = 20;
/** What fits a verifier's 48 MiB request once it is in base64. */
const MAX_BYTES = 35 * 2 ** 20;

export function blobOf(file: Bytes): Blob {
  if (file instanceof Blob) return file;
  if (file instanceof ArrayBuffer || file instanceof Uint8Array) return new Blob([file as BlobPart]);
  throw new InputError("pass a file's content, as a Blob, an ArrayBuffer or a Uint8Array");
}

export async function encode(audio: Bytes | Bytes[]): Promise<string[]> {
  const clips = [audio].flat().map(blobOf);
  if (!clips.length || clips.length > MAX_CLIPS) throw new InputError(`pass from 1 to ${MAX_CLIPS} recordings`);
  if (clips.some((clip) => !clip.size)) throw new AudioError("a recording is empty; record again");
  if (clips.reduce((total, clip) => total + clip.size, 0) > MAX_BYTES) {
    throw new TooLargeError("the recordings may be at most 35 MiB together; shorten or compress them");
  }
  return Promise.all(clips.map(async (clip) => base64Of(new Uint8Array(await clip.arrayBuffer()))));
}

/** In pieces, because the encoder takes many times its input's size in memory. */
function base64Of(bytes: Uint8Array): string {
  const piece = 3 * 2 ** 14;
  let text = "";
  for (let start = 0; start < bytes.length; start += piece) text += base64.encode(bytes.subarray(start, start + piece));
  return text;
}

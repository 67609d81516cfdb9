/** Voxseal for wallets, in browsers and Node 20. docs/javascript.md is its manual. */
export type { Provider } from "./accounts.ts";
export { encodeAudio, type Decode } from "./audio.ts";
export { checkReceipts, type Report } from "./audit/report.ts";
export {
  AudioError,
  ChallengeError,
  InputError,
  NotAuthorisedError,
  TooLargeError,
  TooManyRequestsError,
  UnavailableError,
  VoxsealError,
} from "./errors.ts";
export { fetchNetwork, type Network } from "./network.ts";
export { referenceOf } from "./protocol/references.ts";
export { Wallet } from "./wallet.ts";

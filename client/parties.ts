/** Reaching a network's keepers and verifiers, and using verifiers as relayers without trusting them. */
import * as v from "valibot";

import { settled, UnavailableError, VoxsealError } from "./errors.ts";
import { serviceOf, type Committee, type Network } from "./network.ts";
import { count, hash, type Hex } from "./protocol/wire.ts";
import { Remote } from "./remote.ts";

export interface Mined {
  transaction: Hex;
  block: number;
  gas: number;
}

type Done = () => Promise<boolean>;

const Mined = v.object({ transaction: hash, block: count, gas: count });
const CATCH_UP_MILLISECONDS = 30_000;

export class Parties {
  constructor(private readonly network: Network) {}

  keeper(address: Hex): Remote {
    const url = this.network.keepers[address];
    if (!url) throw new UnavailableError(`the network file does not list keeper ${address}; get the current file`);
    return new Remote(url, `keeper ${address.slice(0, 10)}`, 15);
  }

  verifier(address: Hex): Remote {
    const { url, name } = serviceOf(this.network, address);
    return new Remote(url, `the verifier of ${name}`, 150);
  }

  /** Send each keeper its message, and return the errors. */
  async tellKeepers({ members }: Committee, path: string, message: (place: number) => object) {
    const calls = members.map(({ address }, place) => this.keeper(address).call(path, v.object({}), message(place)));
    return (await Promise.all(calls.map(settled))).filter((reply) => reply instanceof VoxsealError);
  }

  /** A relayer is believed only once our own view of the chain agrees. */
  async relay(relayer: Hex, what: string, request: object, done: Done): Promise<Mined> {
    const mined = await this.verifier(relayer).call(`/v1/relay/${what}`, Mined, request);
    const giveUp = performance.now() + CATCH_UP_MILLISECONDS;
    while (!(await done())) {
      if (performance.now() > giveUp) {
        throw new UnavailableError("the relayer reported a transaction that the chain does not show; try again");
      }
      await new Promise((resume) => setTimeout(resume, 250));
    }
    return mined;
  }

  /** A service cannot hold on to a consent by refusing to relay its withdrawal. */
  async relayAnywhere(first: Hex, what: string, request: object, done: Done): Promise<Mined> {
    const errors = [];
    for (const relayer of new Set([first, ...this.network.verifiers.map((card) => card.address)])) {
      const result = await settled(this.relay(relayer, what, request, done));
      if (!(result instanceof VoxsealError)) return result;
      errors.push(result);
    }
    throw errors[0];
  }
}

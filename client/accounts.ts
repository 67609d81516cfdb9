/** Whatever can sign for an account: a key that this client holds, or an Ethereum wallet. */
import * as v from "valibot";
import { bytesToHex, hexToBytes, numberToHex, stringToHex } from "viem";
import { privateKeyToAccount } from "viem/accounts";

import { errorOf, NotAuthorisedError, UnavailableError } from "./errors.ts";
import { canonical, type TypedData } from "./protocol/signing.ts";
import { address, blob, type Hex, type Schema } from "./protocol/wire.ts";

/** An Ethereum wallet, as EIP-1193 defines it. */
export interface Provider {
  request(request: { method: string; params?: any }): Promise<unknown>;
}

export interface Account {
  address: Hex;
  sign(data: TypedData): Promise<Hex>;
}

/** EIP-1193's codes for "the user declined" and "this site is not connected". */
const DECLINED = v.object({ code: v.picklist([4001, 4100]) });

export function keyAccount(secret: Uint8Array): Account {
  const key = privateKeyToAccount(bytesToHex(secret));
  return { address: key.address.toLowerCase() as Hex, sign: (data) => key.signTypedData(data) };
}

export class EthereumWallet {
  constructor(private readonly provider: Provider) {}

  /** `wanted` if the wallet offers it, or without one the wallet's selected account. */
  async address(wanted?: Hex): Promise<Hex> {
    const offered = await this.#request("eth_requestAccounts", [], v.array(address));
    const found = offered.find((one) => !wanted || one === wanted);
    if (!found) throw new NotAuthorisedError(`connect ${wanted ?? "an account"} in the Ethereum wallet`);
    return found;
  }

  async account(wanted?: Hex): Promise<Account> {
    const signer = await this.address(wanted);
    const sign = async (data: TypedData) => {
      // Wallets refuse typed data for any chain but their current one.
      const chainId = Number(data.domain.chainId);
      if (Number(await this.#request("eth_chainId", [], v.unknown())) !== chainId) {
        await this.#request("wallet_switchEthereumChain", [{ chainId: numberToHex(chainId) }], v.unknown());
      }
      return canonical(data, await this.#request("eth_signTypedData_v4", [signer, JSON.stringify(data)], blob), signer);
    };
    return { address: signer, sign };
  }

  /** The signature without its last byte, which wallets write in more than one way. */
  async signText(signer: Hex, text: string): Promise<Uint8Array> {
    const signature = await this.#request("personal_sign", [stringToHex(text), await this.address(signer)], blob);
    return hexToBytes(signature).slice(0, -1);
  }

  async #request<T>(method: string, params: unknown[], result: Schema<T>): Promise<T> {
    let reply;
    try {
      reply = v.safeParse(result, await this.provider.request({ method, params }));
    } catch (error) {
      if (v.is(DECLINED, error)) throw new NotAuthorisedError("the request was declined in the Ethereum wallet");
      throw errorOf("unavailable", `the Ethereum wallet refused ${method}: ${(error as Error | null)?.message}`);
    }
    if (!reply.success) throw new UnavailableError(`the Ethereum wallet sent an unreadable reply to ${method}`);
    return reply.output;
  }
}
